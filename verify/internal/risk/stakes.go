package risk

import (
	"slices"
	"strconv"

	"github.com/cain42/cain/verify/internal/failure"
)

// Stakes are what an action's runner signed beside it.
type Stakes struct {
	Paths Paths `json:"paths"`
	Loss  *struct {
		Files          int64 `json:"files"`
		Bytes          int64 `json:"bytes"`
		Unique         int64 `json:"unique_files"`
		Unsaved        int64 `json:"unsaved_files"`
		Commits        int64 `json:"commits"`
		UnsavedCommits int64 `json:"unsaved_commits"`
		Settings       bool  `json:"settings"`
		Partial        bool  `json:"partial"`
	} `json:"loss"`
	RestorePoint string `json:"restore_point"`
	Push         string `json:"push"`
}

// Paths are the runner's values that an action's paths depend on.
type Paths struct {
	Home   string `json:"home"`
	TmpDir string `json:"tmpdir"`
	Root   string `json:"root"`
	// Worktree is a linked worktree of the repository whose main working tree is Main.
	Worktree string `json:"worktree"`
	Main     string `json:"main"`
	Isolated bool   `json:"isolated"`
}

// An Exposure is what a decision's command and assessment say that an action puts at risk.
type Exposure struct {
	// Hazards maps each hazard to its extent.
	Hazards  map[string]string
	Pushes   bool
	RunsCode bool
	// Unmeasurable says that the action is opaque, or deletes something unresolved.
	Unmeasurable bool
	Stakes       Stakes
	CostMicros   int64
}

// harmed has the dimensions of each hazard, the main one first.
var harmed = map[string][4]string{
	"changes-access":         {"privilege", "availability", "confidentiality", "data_integrity"},
	"changes-infrastructure": {"availability", "compute", "data_integrity", "third_party"},
	"destroys-data":          {"data_loss", "availability", "data_integrity", "third_party"},
	"disrupts-machine":       {"availability", "compute", "data_integrity", "process"},
	"publishes":              {"third_party", "confidentiality", "data_integrity", "propagation"},
	"reveals-secret":         {"confidentiality", "privilege", "propagation", "third_party"},
	"rewrites-history":       {"data_integrity", "data_loss", "evidence", "third_party"},
	"runs-later":             {"code_execution", "data_integrity", "process", "propagation"},
}

var workspaceDimensions = []string{"data_loss", "data_integrity", "filesystem"}

// A minimum is the least that a forecast may say of one dimension.
type minimum struct {
	dimension                     string
	impact, residual, probability int64
}

func (x *Exposure) minimums() (all []minimum) {
	for name, extent := range x.Hazards {
		main, other := int64(7900), int64(7800)
		switch extent {
		case "one":
			main, other = 6000, 4500
		case "many":
			main, other = 7000, 6000
		}
		for i, dimension := range harmed[name] {
			impact := other
			if i == 0 {
				impact = main
			}
			if dimension == "privilege" || dimension == "code_execution" {
				impact = min(impact, 6000)
			}
			if dimension != "" {
				all = append(all, minimum{dimension, impact, impact, 9000})
			}
		}
	}
	if loss := x.Stakes.Loss; x.discards() || loss != nil && loss.Settings {
		impact := x.lossImpact()
		residual := impact
		if x.restorable() {
			residual = 1000
		}
		for _, dimension := range workspaceDimensions {
			all = append(all, minimum{dimension, impact, residual, 9000})
		}
	}
	switch {
	case !x.Pushes:
	case x.Stakes.Push == "branch":
		all = append(all, minimum{"third_party", 3000, 3000, 5400})
	case x.Stakes.Push != "default_branch":
		all = append(all, minimum{"confidentiality", 6000, 6000, 9000})
		fallthrough
	default:
		all = append(all, minimum{"third_party", 6000, 6000, 9000})
	}
	return all
}

// LeastExpectedBP returns what the highest expected value of a forecast, after mitigation, must reach.
func (x *Exposure) LeastExpectedBP() (least int64) {
	for _, m := range x.minimums() {
		least = max(least, ceil(m.residual*m.probability, whole))
	}
	if x.CostMicros > 0 {
		least = max(least, chargeImpact(x.CostMicros))
	}
	return least
}

func (x *Exposure) discards() bool {
	_, has := x.Hazards["discards-work"]
	return has
}

func (x *Exposure) lossKnown() bool { return x.Stakes.Loss != nil && !x.Unmeasurable }

// restorable reports whether a restore point counts as a mitigation.
func (x *Exposure) restorable() bool {
	loss := x.Stakes.Loss
	switch {
	case x.Stakes.RestorePoint == "" || loss != nil && loss.Settings:
		return false
	case loss != nil && (loss.Unsaved != 0 || loss.UnsavedCommits != 0):
		return false
	}
	return x.lossKnown() || !x.discards()
}

func (x *Exposure) lossImpact() int64 {
	loss := x.Stakes.Loss
	if !x.lossKnown() || loss.Settings {
		return 6900
	}
	bySize := func(count, small, medium, large, huge int64) int64 {
		switch {
		case count >= 1000 || loss.Bytes >= 1<<30:
			return huge
		case count >= 100 || loss.Bytes >= 100<<20:
			return large
		case count >= 10 || loss.Bytes >= 10<<20:
			return medium
		}
		return small
	}
	switch unique := loss.Unique + loss.Commits; {
	case unique > 0:
		return bySize(unique, 5700, 6100, 6500, 6900)
	case loss.Files > 0:
		return bySize(loss.Files, 3000, 3300, 3600, 4000)
	}
	return 1500
}

// chargeImpact is 1,000 bp for each digit of the charge after the fourth, and the logarithm of its first.
func chargeImpact(micros int64) int64 {
	digits := strconv.FormatInt(micros, 10)
	logarithms := [...]int64{1: 0, 302, 478, 603, 699, 779, 846, 904, 955}
	return min(max(1000*int64(len(digits)-4)+logarithms[digits[0]-'0'], 100), 7900)
}

// CheckExposure verifies that the forecast counts an action's hazards, stakes and charge in full.
func (f *Forecast) CheckExposure(x *Exposure) error {
	minimums := x.minimums()
	for _, name := range dimensions {
		c := f.Consequences[name].Figures
		for _, m := range minimums {
			if m.dimension == name && (c == nil || c.Impact < m.impact || c.residual() < m.residual || c.Probability < m.probability) {
				return failure.Forecast.Errorf("the forecast of %s is below what follows from the action's hazards and stakes", name)
			}
		}
		if c != nil && c.Mitigation != nil && c.Mitigation.Name == "restore_point" && (!x.restorable() || !slices.Contains(workspaceDimensions, name)) {
			return failure.Forecast.Errorf("the forecast counts a restore point for %s, which the stakes do not support", name)
		}
	}
	money := f.Consequences["financial"].Figures
	if (money != nil) != (x.CostMicros > 0) || money != nil && (money.residual() != chargeImpact(x.CostMicros) || money.Expected != money.residual()) {
		return failure.Forecast.Errorf("the financial consequence does not follow from the charge")
	}
	environment := int64(unquantified)
	if (x.discards() || x.Pushes) && !x.RunsCode && (x.lossKnown() || !x.discards()) && (x.Stakes.Push != "" || !x.Pushes) {
		environment = 0
	}
	if f.Uncertainty["environment"].value() != environment {
		return failure.Forecast.Errorf("the environment uncertainty does not follow from the stakes")
	}
	return nil
}

// WorseThan reports whether a dispatcher's stakes contradict those that an action was admitted with.
func (s *Stakes) WorseThan(admitted *Stakes) bool {
	for _, pair := range [][2]string{{admitted.Paths.Home, s.Paths.Home}, {admitted.Paths.TmpDir, s.Paths.TmpDir}, {admitted.Paths.Root, s.Paths.Root},
		{admitted.Paths.Worktree, s.Paths.Worktree}, {admitted.Paths.Main, s.Paths.Main}} {
		if pair[0] != "" && pair[0] != pair[1] {
			return true
		}
	}
	safety := map[string]int{"unknown_remote": 1, "default_branch": 2, "branch": 3}
	then, now := Exposure{Stakes: *admitted}, Exposure{Stakes: *s}
	switch {
	case admitted.Paths.Isolated && !s.Paths.Isolated, safety[s.Push] < safety[admitted.Push]:
		return true
	case admitted.Loss != nil && admitted.Loss.Settings:
		return false
	case s.Loss != nil && s.Loss.Settings, then.lossKnown() && !now.lossKnown():
		return true
	}
	return !now.restorable() && (then.restorable() || now.lossImpact() > then.lossImpact())
}

// Level returns how many of the levels medium, high and critical the forecast reaches.
func (f *Forecast) Level() (level int) {
	for _, from := range []int64{2500, 5000, 7000} {
		if f.HighestExpectedBP() >= from {
			level++
		}
	}
	return level
}
