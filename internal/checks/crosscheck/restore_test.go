package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestResumingAWideningFromBeforeARestoreNeedsTheHead(t *testing.T) {
	for name, reason := range map[string]string{"with the head": "", "without it": "WIDENING"} {
		t.Run(name, func(t *testing.T) {
			f := forger{fsmtest.New(t)}
			f.Install(f.Mission("m")).OK()
			f.Refound()
			f.Update("m", func(m *contract.Mission) { m.ExpiresAt++ }).OK()
			f.Wait(1)
			f.Update("m", func(m *contract.Mission) { m.Budget[contract.MaxTokens] = 1 }).OK()
			f.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m", Head: f.View("m").Digest}).OK()
			if reason != "" {
				f.edit(func(r object) { delete(at(r, "command.body.args"), "head") })
				failure(t, second(check(f.World, mark(f.World))), reason)
				return
			}
			f.Do("alice", api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}).OK()
			f.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).OK()
			accept(t, f.World, mark(f.World))
		})
	}
}
