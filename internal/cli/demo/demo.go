// Package demo is a guided tour on a real cluster of three processes. Each step
// runs the real commands, shows their output, and checks their results.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cain42/cain/internal/cli/app"
)

// Run gives the tour on out's standard output, with the cainctl at that path.
// It fails if a step does not do what it says. However it ends, its processes
// and its folder are gone when it returns.
func Run(ctx context.Context, out *app.App, cainctl string) (err error) {
	s := &tour{ctx: ctx, out: out, cainctl: cainctl, nodes: map[string]*process{}}
	if s.cainnode, err = findNode(cainctl); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "cain-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cleanUp()) }()
	s.check(os.Mkdir(s.path("."), 0o700))

	s.printf("CAIN decides what an autonomous agent may do, before the agent does it.\n")
	s.printf("Everything below is real, and runs in %s.\n", s.path("."))
	for _, step := range []func(*tour){startCluster, addPeople, installMission, work, violateMission, widen, previewForecast, capSpend, failOver, cancel, audit, tamper} {
		if step(s); s.err != nil {
			return fmt.Errorf("step %d of the demo failed: %w", s.sections, s.err)
		}
	}
	return nil
}

const (
	exitDenied = app.ExitWrapperDenied

	missionFile = "../mission.yaml"
	mission     = `mission_id: tidy
objective: Tidy up the project's notes
principal: alice
participating_agents: [agent]
allowed_action_classes: [exec]
resource_scope: [project/**]
budget: {max_actions: 20, max_irreversible_actions: 5}
expires: 1h
`
	noDeleting = "prohibited_outcomes: [effect:delete]\n"
)

// agent runs a shell line as the agent would.
func (s *tour) agent(exit int, wantOutput, line string) {
	s.run(exit, wantOutput, "exec", "--mission", "tidy", "-c", line)
}

func startCluster(s *tour) {
	s.section("Three nodes form a cluster, and any two of them can decide.")
	s.startNodes()
	s.run(0, "leader", "status")
}

func addPeople(s *tour) {
	s.section("Everyone gets a key: alice is in charge, the agent works, and two services draft its rules.")
	s.run(0, "", "tenant", "create", "demo")
	s.run(0, "", "identity", "add", "alice", "--role", "human")
	for _, name := range []string{"agent", "authority", "planner"} {
		s.run(0, "", "identity", "add", name, "--role", name)
	}
}

func installMission(s *tour) {
	s.section("Alice signs a mission: the agent may work in this folder, but may not delete anything.")
	s.write(missionFile, mission+noDeleting)
	s.typed("cat " + missionFile)
	s.quote(mission + noDeleting)
	s.remark("--yes signs as alice, whose key is on this machine")
	s.run(0, "Installed version 1", "mission", "apply", missionFile, "--yes")
}

func work(s *tour) {
	s.section("The agent's commands run only once a majority of the nodes has certified them.")
	s.agent(0, "", "echo 'buy milk' > notes.txt; cp notes.txt old.txt")
	s.run(0, "buy milk", "exec", "--mission", "tidy", "--", "cat", "notes.txt")
	s.require(s.exists("old.txt"), "the admitted command did not write old.txt")
}

func violateMission(s *tour) {
	s.section("A command that breaks the mission is denied, and no part of it runs.")
	s.agent(exitDenied, "PROHIBITED_OUTCOME", "touch new.txt; rm old.txt")
	s.agent(exitDenied, "OUT_OF_SCOPE", "cp notes.txt ../leak.txt")
	s.require(s.exists("old.txt") && !s.exists("new.txt") && !s.exists("../leak.txt"), "a denied command ran")
}

func widen(s *tour) {
	s.section("Nobody can loosen the mission without alice's signature.")
	s.write(missionFile, mission)
	s.remark("the prohibited_outcomes line is now gone from %s", missionFile)
	s.run(app.ExitRefused, "WIDENING_NOT_APPROVED", "mission", "apply", missionFile, "--no-approval")
	s.agent(exitDenied, "PROHIBITED_OUTCOME", "rm old.txt")

	s.section("Alice approves that one change, and the same command is admitted.")
	s.run(0, "Installed version 2", "mission", "apply", missionFile, "--yes")
	s.agent(0, "notes.txt", "rm old.txt; ls")
	s.require(!s.exists("old.txt"), "the admitted command did not delete old.txt")
}

func previewForecast(s *tour) {
	s.section("What the mission allows is still forecast, and denied if the expected harm is too great.")
	s.run(0, "DENY FORECAST_LIMIT", "forecast", "preview", "--mission", "tidy", "-c", "sudo rm notes.txt")
}

func failOver(s *tour) {
	s.section("The leader is killed, and the other two continue.")
	s.killLeader()
	s.agent(0, "call bob", "echo 'call bob' >> notes.txt; cat notes.txt")
	s.awaitLeader()
	s.run(0, "down", "status")
}

func cancel(s *tour) {
	s.section("Alice cancels the mission, which stops the running command and all later ones.")
	running := s.begin(" &", "exec", "--mission", "tidy", "-c", "touch started; sleep 600; touch finished")
	s.await("the command to start", func() bool { return s.exists("started") || running.ended() })
	s.require(!running.ended(), "the command ended before it was cancelled")
	s.run(0, "", "mission", "cancel", "tidy", "--as", "alice", "--reason", "plans changed")
	s.remark("the command in the background ends with:")
	s.finish(running, exitDenied, "stopped the command: the mission was cancelled")
	s.require(!s.exists("finished"), "the command went on after the cancellation")
	s.agent(exitDenied, "MISSION_CANCELLED", "ls")
}

const (
	exportFile   = "../journal.jsonl"
	tamperedFile = "../tampered.jsonl"
	trustFile    = "../cluster/trust.json"
)

func audit(s *tour) {
	s.section("Every decision is in the journal. An auditor exports it, and verifies it with no cluster at all.")
	s.run(0, "", "identity", "add", "auditor", "--role", "auditor")
	s.run(0, "OUT_OF_SCOPE", "journal", "list", "--verdict", "deny")
	s.run(0, "Exported", "journal", "export", "--out", exportFile)
	s.killNodes()
	s.run(0, "VERIFIED", "verify", exportFile, "--trust", trustFile)
}

func tamper(s *tour) {
	s.section("A copy in which one word was changed does not verify.")
	export := s.read(exportFile)
	s.require(strings.Contains(export, "DENY"), "the export holds no denial")
	s.write(tamperedFile, strings.Replace(export, "DENY", "ALLOW", 1))
	s.remark("%s is the export with its first DENY turned into ALLOW", tamperedFile)
	s.run(app.ExitFailed, "FAILED", "verify", tamperedFile, "--trust", trustFile)
}
