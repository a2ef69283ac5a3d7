package assess

// A trap is shell text that runs at some later point of the line.
type trap struct {
	text   string
	state  state
	part   span
	remote int
}

// assessTrap assesses the oldest trap, once the rest of the line is known. It may
// run in any directory, and can rely only on variables that are set just once.
func (w *walker) assessTrap() {
	t := w.traps[0]
	w.traps, w.part, w.recorder.remote = w.traps[1:], t.part, t.remote
	s := state{dirs: unknownDirs, otherEnvironment: t.state.otherEnvironment}
	for b := t.state.vars; b != nil; b = b.next {
		if w.limits.step(1); w.tracker.assignments[b.name] == 1 && w.tracker.lookup(s, b.name) == nil {
			s = s.set(b.name, b.value)
		}
	}
	w.script(t.text, s)
	w.recorder.remote = 0
}
