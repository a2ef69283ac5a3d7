package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestARefusalByDigestIsCheckedAsFarAsItCanBe(t *testing.T) {
	set := func(field string, value any) func(object) {
		return func(r object) { at(r, "command_digest")[field] = value }
	}
	for name, change := range map[string]func(object){
		"":                nil,
		"success":         func(r object) { r["kind"], r["code"] = "OUTCOME", "OK" },
		"another's key":   set("key", string(fsmtest.Key("agent2"))),
		"another cluster": set("cluster", "other"),
		"expired":         set("expires_at", 1),
		"small":           set("bytes", 100),
		"a spent nonce":   set("nonce", "nonce-0000000000000010"),
	} {
		w := fsmtest.New(t)
		refuse := func() {
			w.Report("agent", "none", "a1", api.Failed, func(a *api.OutcomeArgs) { a.Observation = fsmtest.DeepChanges() }).Is(api.CodeMissionNotFound)
		}
		refuse()
		refuse()
		if change != nil {
			forger{w}.edit(change)
		}
		if _, err := check(w, mark(w)); (err == nil) != (change == nil) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
