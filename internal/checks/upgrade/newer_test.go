//go:build upgrade

package upgrade

import (
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
)

// A newerCommand uses something that the previous release does not know.
type newerCommand struct {
	what, signer string
	op           api.Op
	args         any
	afterRaise   api.Code
}

// newerCommands installs a mission, and returns commands for it.
func (u *upgrade) newerCommands(id string) []newerCommand {
	t, alice := u.t, u.client(tenants[0], u.signer("alice"))
	policy, err := alice.Policy(t.Context())
	check(t, err)
	effects := policy.Policy.EffectsDigest()
	install := func(id, effects string) (api.InstallArgs, string) {
		version, err := u.load.firstVersion(tenants[0], id)
		check(t, err)
		version.EffectsDigest = effects
		args, err := u.load.sign(version)
		check(t, err)
		return args, version.Succession.NewDigest
	}
	plain, head := install(id, "")
	_, err = u.client(tenants[0], u.signer("authority")).InstallMission(t.Context(), plain)
	check(t, err)
	withEffects, _ := install(id+"-effects", effects)

	return []newerCommand{
		{"effects.accept", "alice", api.OpEffectsAccept, api.EffectsAcceptArgs{MissionID: id, EffectsDigest: effects}, api.CodeOK},
		{"an approval with effects_digest", "authority", api.OpMissionInstall, withEffects, api.CodeOK},
		{"opened_seq", "alice", api.OpActionApprove, api.RequestArgs{MissionID: id, RequestID: head, OpenedSeq: 1}, api.CodeRequestNotFound},
		{"action.charge", "agent", api.OpActionCharge, api.ChargeArgs{MissionID: id, AuthorizationID: "a0", Cost: map[string]int64{"bytes_egress": 1}}, api.CodeAdmissionNotFound},
		{"fork.report", "admin", api.OpForkReport, api.ForkReportArgs{}, api.CodeForkInvalid},
		{"backup_key.remove", "admin", api.OpBackupKeyRemove, api.NameArgs{Name: "none"}, api.CodeIdentityNotFound},
		{"identity.end_overlap", "agent", api.OpIdentityEndOverlap, api.NameArgs{Name: "agent"}, api.CodeOK},
		{"fork.clear", "admin", api.OpForkClear, api.ForkClearArgs{ID: head}, api.CodeForkNotFound},
		{"journal.archive", "admin", api.OpJournalArchive, api.ArchiveArgs{}, api.CodeOK},
		{"head", "alice", api.OpMissionSuspend, api.MissionArgs{MissionID: id, Head: head}, api.CodeOK},
	}
}

// sendNewerCommands sends them to each node. Until the raise they must be refused, and afterwards understood.
func (u *upgrade) sendNewerCommands(leader *node) {
	for _, n := range u.nodes {
		// A released node has codes of its own for what it does not know.
		expect := func(what string, err error, want api.Code) {
			got := client.CodeOf(err)
			ok := got == want
			if n.release == released || leader.release == released {
				ok = ok || got == api.CodeUnknownOp || got == api.CodeMalformed || got == api.CodeWideningNotApproved
			}
			if !ok {
				u.t.Fatalf("%s, sent to %s (%s) with %s (%s) leading, got %s, want %s: %v", what, n.id, n.release, leader.id, leader.release, got, want, err)
			}
		}
		for _, c := range u.newerCommands(fmt.Sprintf("newer-%d-%s", u.steps, n.id)) {
			_, err := u.client(tenants[0], u.signer(c.signer), n.endpoint).Do(u.t.Context(), c.op, c.args)
			if u.raised {
				expect(c.what, err, c.afterRaise)
			} else {
				expect(c.what, err, api.CodeUpgradeRequired)
			}
		}
		if u.runs(released) {
			_, err := n.admin.UpgradeCluster(u.t.Context(), fsm.Rules)
			expect("cluster.upgrade", err, api.CodeUpgradeNotReady)
		}
	}
}
