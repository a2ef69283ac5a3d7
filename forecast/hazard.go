package forecast

import "github.com/cain42/cain/contract"

// A Hazard is a kind of accident that an action could be.
type Hazard struct {
	// Name is one of contract.Hazards.
	Name   string `json:"name"`
	Extent Extent `json:"extent"`
	// Part is the masked part of a compound command line that has it. It is left out where the part is the whole line.
	Part string `json:"part,omitzero"`
}

// Extent is how much a hazard affects.
type Extent string

// The extents, from the least.
const (
	ExtentOne  Extent = "one"
	ExtentMany Extent = "many"
	ExtentAll  Extent = "all"
)

// Hazard returns the assessment's hazard of that name, or nil.
func (a *Assessment) Hazard(name string) *Hazard {
	for i := range a.Hazards {
		if a.Hazards[i].Name == name {
			return &a.Hazards[i]
		}
	}
	return nil
}

// Risk returns the level of the highest expected value, after mitigation.
func (f *Forecast) Risk() contract.Risk { return contract.RiskOf(f.HighestExpectedBP()) }

// HighestExpectedBP returns the highest expected value of a consequence, after mitigation.
func (f *Forecast) HighestExpectedBP() (highest int64) {
	for _, c := range f.Consequences {
		if c.Estimate != nil {
			_, expected := c.Residual()
			highest = max(highest, expected)
		}
	}
	return highest
}
