package compat

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// stakes leaves <round>-guarded, with a line that ran once two people had approved it, and one that
// waits. The contract has each selector of rules version 2, and the line each field of an assessment.
func (s scenario) stakes(approveAsManager func(api.RequestArgs)) {
	m := s.version("guarded").Mission
	m.ResourceScope, m.ApprovalScope = []string{"file:/app/**", "file:/home/ada/**"}, []string{"file:/**", "net:**"}
	m.ProhibitedOutcomes = []contract.Prohibition{{ID: "change:file:/etc/passwd", Severity: "HIGH"}}
	m.Exemptions = []string{"command:rm a"}
	m.RequiredApprovals = []contract.RequiredApproval{{AnyOf: contract.GroupOf("alice", s.name("manager")), Count: 2, When: "hazard:destroys-data"}}
	for _, selector := range []string{"command:git push --force", "command:echo deploy", "risk:high"} {
		m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{Approver: "alice", When: selector})
	}
	version, policy := must(s.Client("authority").NextVersion(s.t.Context(), m)), must(s.Client("alice").Policy(s.t.Context())).Policy
	version.EffectsDigest = policy.EffectsDigest()
	s.do("authority", api.OpMissionInstall, must(version.Sign(s.Signer("authority"), s.Signer("planner"), s.Signer("alice"))))

	line := `rm a; rm ~/notes /srv/old; dropdb shop; git push origin topic; git push --force origin main; echo "$WORD"`
	args := api.AdmitArgs{MissionID: m.MissionID, Action: api.Action{Class: contract.ClassExec, Resource: "file:/app"}, Stakes: &forecast.Stakes{
		Paths:        forecast.Paths{Home: "/home/ada", TmpDir: "/tmp", Root: "/app", Worktree: "/topic", Main: "/app", Isolated: true},
		Loss:         &forecast.Loss{Files: 3, Bytes: 4096, UniqueFiles: 2, UnsavedFiles: 1, Commits: 2, UnsavedCommits: 1, Settings: true, Partial: true},
		RestorePoint: contract.Digest([]byte(s.round)), Push: forecast.PushDefaultBranch}}
	request := s.ask(args, &line)
	request.OpenedSeq = must(s.Client("alice").Request(s.t.Context(), m.MissionID, request.RequestID, 0)).OpenedSeq
	s.do("alice", api.OpActionApprove, request)
	approveAsManager(request)
	id := must(s.Client("agent").Admit(s.t.Context(), args, &line)).Result.AuthorizationID
	s.do("agent", api.OpDispatch, api.DispatchArgs{MissionID: m.MissionID, AuthorizationID: id, Stakes: args.Stakes})
	s.do("agent", api.OpOutcome, api.OutcomeArgs{MissionID: m.MissionID, AuthorizationID: id, Status: api.Succeeded})
	s.ask(args, new("dropdb archive"))
}
