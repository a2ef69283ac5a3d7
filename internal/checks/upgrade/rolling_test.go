//go:build upgrade

package upgrade

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/previous"
)

func TestRollingUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	u := newUpgrade(t)
	n1, n2, n3 := u.nodes[0], u.nodes[1], u.nodes[2]
	u.step("all nodes run the released program", n1)

	u.restart(n1, current)
	u.step("one new node, which follows", n2)
	u.step("one new node, which leads", n1)
	u.newUser.refused("n2", "cluster", "upgrade", "--yes")
	u.restart(n2, current)
	u.installSnapshot(n3, n1, n2)
	u.step("the last old node has installed a new leader's snapshot", n2)
	u.restart(n3, current)
	u.step("all nodes are new", n3)
	u.checkBackup()

	u.awaitSnapshots(1, u.nodes...)
	for _, n := range u.nodes {
		u.restart(n, released)
	}
	u.step("all nodes are back on the released program", n2)

	u.restart(n1, current)
	u.restart(n2, current)
	u.restart(n3, current, "--snapshot-entries", "1000000") // so the raise stays in its log
	u.raise()
	u.step("the rules version is raised", n1)
	u.checkTombstone()

	u.checkReleasedProgramStops(n3) // at the raise's entry
	u.awaitSnapshots(2, n2)
	u.checkReleasedProgramStops(n2) // at a snapshot
	u.step("the nodes that refused to go back run again", n3)

	u.load.stop()
	u.checkExports()
	u.awaitCaughtUp(u.nodes...)
	for _, n := range u.nodes {
		n.stop(t)
	}
	u.load.checkReceipts()
}

// firstMission is cancelled before any node is upgraded.
const firstMission = "first"

// An upgrade is a cluster under load, with a user of each release.
type upgrade struct {
	*cluster
	load               *load
	oldUser, newUser   *user
	began              time.Time
	steps              int
	raised             bool
	firstMissionAsJSON string
}

func newUpgrade(t *testing.T) *upgrade {
	c := newCluster(t)
	u := &upgrade{cluster: c, load: startLoad(c), oldUser: newUser(t, released, c.dir), newUser: newUser(t, current, c.dir), began: time.Now()}
	u.oldUser.apply(firstMission, 20)
	u.oldUser.run("exec", "--mission", firstMission, "--", "ls")
	u.oldUser.run("mission", "cancel", firstMission, "--yes")
	u.firstMissionAsJSON = u.oldUser.run("mission", "show", firstMission, "--json")
	return u
}

// step makes a node the leader, and checks all that must hold at any point of an upgrade.
func (u *upgrade) step(what string, leader *node) {
	u.t.Helper()
	u.steps++
	u.t.Logf("%4.1fs: step %d: %s", time.Since(u.began).Seconds(), u.steps, what)
	u.lead(leader)
	u.sendNewerCommands(leader)
	u.oldUser.useMission(fmt.Sprint("old-", u.steps), firstMission)
	u.newUser.useMission(fmt.Sprint("new-", u.steps), firstMission)
	u.newUser.verify(u.oldUser.export(tenants[0]))
	if export := u.newUser.export(tenants[0]); u.raised {
		u.newUser.verify(export)
	} else {
		u.oldUser.verify(export)
	}
	u.load.awaitMissions()
	u.awaitCaughtUp(u.nodes...)

	want := int64(previous.Rules)
	if u.raised {
		want = fsm.Rules
	}
	for _, n := range u.nodes {
		if got := max(u.status(n).Rules, 1); got != want {
			u.t.Fatalf("%s follows rules version %d, want %d", n.id, got, want)
		}
	}
}

// installSnapshot stops a node until the others have dropped the entries that it needs.
func (u *upgrade) installSnapshot(n *node, others ...*node) {
	n.stop(u.t)
	u.awaitSnapshots(3, others...)
	u.start(n, n.release)
	u.awaitCaughtUp(u.nodes...)
	await(u.t, n.id+" to install a snapshot", func() error { return n.printed(logSnapshotInstalled) })
}

// checkBackup has the released cainctl check and restore a backup from a new node.
func (u *upgrade) checkBackup() {
	file, trust := u.newUser.path("backup.cain"), filepath.Join(u.dir, "trust.json")
	u.newUser.run("cluster", "backup", "--out", file)
	u.oldUser.run("cluster", "backup", "--check", file, "--trust", trust)
	u.oldUser.run(append([]string{"cluster", "restore", file, "--trust", trust, "--dir", u.oldUser.path("restored")}, reserveNodes(u.t)...)...)
}

func (u *upgrade) raise() {
	u.load.raising.Store(true)
	u.newUser.run("cluster", "upgrade", "--yes")
	u.raised = true
	u.load.awaitMissions()
	u.load.raising.Store(false)
}

// checkTombstone reads a mission that the raise has moved out of the state.
func (u *upgrade) checkTombstone() {
	auditor := u.client(tenants[0], u.signer("auditor"))
	records, err := client.Collect(auditor.Journal(u.t.Context(), api.JournalFilter{Mission: firstMission, Kind: api.KindTombstone}))
	if err != nil || len(records) == 0 {
		u.t.Fatalf("the mission %s has no tombstone (%v)", firstMission, err)
	}
	u.oldUser.readCancelled(firstMission)
	u.newUser.readCancelled(firstMission)
	if got := u.oldUser.run("mission", "show", firstMission, "--json"); got != u.firstMissionAsJSON {
		u.t.Fatalf("the mission was\n%s\nand its tombstone reads as\n%s", u.firstMissionAsJSON, got)
	}
}

// checkReleasedProgramStops tries to go back after the raise, and then starts the new program again.
func (u *upgrade) checkReleasedProgramStops(n *node) {
	u.t.Helper()
	n.stop(u.t)
	u.start(n, released, "--log-level", "off")
	if status := n.wait(u.t); status != 1 {
		u.t.Fatalf("the released program exits with %d:\n%s", status, n.tail())
	}
	check(u.t, n.printed("upgrade it"))
	u.t.Logf("%s: %s", n.id, bytes.TrimSpace(n.tail()))
	u.start(n, current)
	u.awaitCaughtUp(u.nodes...)
}

// checkExports verifies each tenant's whole journal, which must have the raise in it once.
func (u *upgrade) checkExports() {
	for _, tenant := range tenants {
		file := u.newUser.export(tenant)
		u.newUser.verify(file)
		text, err := os.ReadFile(file)
		check(u.t, err)
		if count := bytes.Count(text, fmt.Appendf(nil, `\"kind\":\"%s\"`, api.KindRules)); count != 1 {
			u.t.Errorf("the export of %s has %d records of a raise", tenant, count)
		}
	}
}

func TestDevRaisesTheVersionOfAReleasedFolder(t *testing.T) {
	t.Parallel()
	dir, port := filepath.Join(t.TempDir(), "dev"), fmt.Sprint(reservePorts(t))
	oldUser := newUser(t, released, dir)
	dev := func(r *release, rules int64, use func()) {
		p := startProcess(t, r, "dev", "--dir", dir, "--port", port)
		await(t, "cainnode dev", func() error { return p.printed("ready\n") })
		profile, err := client.LoadProfile(dir)
		check(t, err)
		c := &cluster{t: t, profile: profile}
		if got, err := c.client(tenants[0], c.signer("alice")).Rules(t.Context()); err != nil || got != rules {
			t.Fatalf("the %s cainnode dev follows rules version %d (%v), want %d", r, got, err, rules)
		}
		use()
		p.stop(t)
	}
	dev(released, previous.Rules, func() { oldUser.apply(firstMission, 20) })
	dev(current, fsm.Rules, func() {
		oldUser.run("exec", "--mission", firstMission, "--", "ls")
		newUser(t, current, dir).verify(oldUser.export(tenants[0]))
	})
}
