package risk

// HighestExpectedBP returns the highest expected value of a consequence, after mitigation.
func (f *Forecast) HighestExpectedBP() (highest int64) {
	for _, name := range dimensions {
		if c := f.Consequences[name].Figures; c != nil {
			highest = max(highest, ceil(c.residual()*c.Probability, whole))
		}
	}
	return highest
}
