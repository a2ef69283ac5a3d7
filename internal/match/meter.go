package match

// A Meter counts work against a limit. A unit is about one comparison of two short segments.
// A nil Meter has no limit.
//
// Once it is Out, whatever takes the meter stops early and its answer means nothing.
type Meter struct{ left int64 }

// NewMeter returns a meter that allows limit units.
func NewMeter(limit int64) *Meter { return &Meter{limit} }

// Spend counts work, and reports whether it is within the limit.
func (m *Meter) Spend(units int) bool {
	if m != nil {
		m.left -= int64(units)
	}
	return !m.Out()
}

// Out reports whether the limit was passed.
func (m *Meter) Out() bool { return m != nil && m.left < 0 }

// Left returns the units that remain.
func (m *Meter) Left() int64 { return m.left }
