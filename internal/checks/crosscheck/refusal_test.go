package crosscheck

import (
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestALargeRefusalThatVoidsAnAdmissionVerifies(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m")).OK()
	id, long := w.Admit("agent", "m", fsmtest.Spend(1)).ID(), "/"+strings.Repeat("a", 4000)
	w.SetPolicy().OK()
	args := api.DispatchArgs{MissionID: "m", AuthorizationID: id, Stakes: &forecast.Stakes{Paths: forecast.Paths{Home: long, TmpDir: long, Root: long}}}
	w.Do("agent", api.OpDispatch, args).Is(api.CodeAdmissionVoid)
	if again := w.Do("agent", api.OpDispatch, args).Is(api.CodeAdmissionVoid); again.Record.CommandDigest == nil {
		t.Error("a large refusal that changes nothing is journaled whole")
	}
	accept(t, w, mark(w))
}
