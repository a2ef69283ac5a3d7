package assess

import "github.com/cain42/cain/internal/assess/table"

// EffectsOf returns a command line's effects as Assess does, but without loading the hazard rules.
// Assess also adds "unknown" to a line that is too complex for those.
func EffectsOf(r Request) (effects []string, irreversible bool) {
	defer func() {
		if recover() != nil {
			effects = table.Unknown.Names()
		}
	}()
	w := newWalker(*r.Input, r.Paths)
	w.walk(r.Resource)
	return w.effects.Names(), w.irreversible
}
