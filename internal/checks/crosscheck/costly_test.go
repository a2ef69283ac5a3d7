package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// BenchmarkVerifyCostly verifies journals with long lists on both sides of each comparison.
func BenchmarkVerifyCostly(b *testing.B) {
	for name, write := range map[string]func(*fsmtest.World){
		"scopes": func(w *fsmtest.World) {
			w.Install(w.Mission("m", func(m *contract.Mission) { m.ResourceScope = fsmtest.DeepPatterns(1024, 110) })).OK()
			w.Update("m", func(m *contract.Mission) { m.ResourceScope = m.ResourceScope[1:] }).OK()
		},
		"delegations": func(w *fsmtest.World) {
			w.Install(w.Mission("m", fsmtest.LargeScope)).OK()
			for _, name := range fsmtest.Numbered(1024, "d%d") {
				w.Delegate("agent", "m", name, func(a *api.DelegationCreateArgs) { a.ExpiresAt = new(w.Now + 1) }).OK()
			}
			w.Update("m", func(m *contract.Mission) { m.ExpiresAt-- }).OK()
			w.Wait(1)
		},
		"targets": func(w *fsmtest.World) {
			w.Install(w.Mission("m", fsmtest.Prohibit(fsmtest.Numbered(1024, "write:file:/**/a/a/a/x%d")...))).OK()
			w.Exec("agent", "m", fsmtest.CostlyLine()).OK()
		},
	} {
		b.Run(name, func(b *testing.B) {
			w := fsmtest.New(b)
			write(w)
			for lines := mark(w); b.Loop(); {
				accept(b, w, lines)
			}
		})
	}
}
