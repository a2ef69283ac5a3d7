package server_test

import (
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
)

var (
	damageAll  = flag.Bool("damage-all", false, "run the full sweep of damage to a node's files, instead of a sample")
	damageSeed = flag.Uint64("damage-seed", 1, "the `seed` that chooses the damage")
	damageOnly = flag.String("damage-only", "", "damage only the files that match this `regexp`")
)

const (
	damagedNode = 2
	// The full sweep shares the damages of a store between clusters, since each often waits.
	sweepClusters = 6
	// An undamaged folder is started first, last, and after every controlEvery damages.
	controlEvery = 100
	// busyTenant sends the commands during the sweep, so that what the others read stays the same.
	busyTenant = "busy"
)

func TestADamagedNodeStopsOrServesTheSameHistory(t *testing.T) {
	t.Parallel()
	clusters := 1
	if *damageAll {
		clusters = sweepClusters
	}
	for _, store := range []string{clusterdir.StoreBolt, clusterdir.StoreSegments} {
		counts := &sweepCounts{byFile: map[string]map[sweepResult]int{}}
		t.Cleanup(func() { t.Logf("%s:\n%s", store, counts) })
		for share := range clusters {
			t.Run(fmt.Sprint(store, "-", share), func(t *testing.T) {
				t.Parallel()
				s := newSweep(t, store)
				for i, d := range s.damages(share, clusters) {
					if i%controlEvery == 0 {
						counts.add("none", s.control())
					}
					counts.add(d.path, s.try(d))
				}
				counts.add("none", s.control())
			})
		}
	}
}

// A sweep starts n3 from damaged copies of its folder, beside two healthy nodes.
type sweep struct {
	*testcluster.Cluster
	t       *testing.T
	folders [3]savedFolder
	configs [3]server.Config
	reads   []knownRead
	servers []consensus.Server
	alice   contract.Signer
	// met says that n3 has talked to the others since their folders were restored.
	met bool
}

func newSweep(t *testing.T, store string) *sweep {
	s := &sweep{t: t, met: true}
	s.Cluster = testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) {
		config.Log, config.AgentRateWork, config.TenantRateWork = hclog.NewNullLogger(), time.Hour, time.Hour
		config.MinFreeBytes = 1 // the folders may be on a small RAM disk
		if i == damagedNode {
			config.LogStore = store
		}
	}})
	s.alice = s.Signer("alice")
	s.writeHistory()
	s.reads = knownReads(t, s.Cluster, s.Profile.Tenant, "second")
	s.servers = s.Node(damagedNode).Raft().Servers()
	s.Stop(damagedNode)
	s.certifyCommand() // so that n3 has something to catch up with
	s.stopAll()
	for i := range s.folders {
		s.configs[i] = s.Config(i)
	}
	// A node with a real fork to report would report it. This one has a certificate there that it will check and drop.
	dir := s.configs[damagedNode].DataDir
	check(t, os.WriteFile(filepath.Join(dir, "fork"), must(os.ReadFile(filepath.Join(dir, "certificate")))(t), 0o600))
	for i := range s.folders {
		s.folders[i] = saveFolder(t, s.configs[i].DataDir)
	}
	for _, f := range s.folders[damagedNode] {
		if !f.dir && f.size == 0 {
			t.Fatalf("%s is empty, so the sweep cannot damage it", f.path)
		}
	}
	return s
}

// writeHistory gives each node records of three tenants, a snapshot, and a log after it.
func (s *sweep) writeHistory() {
	t, ctx := s.t, s.t.Context()
	addTenant := func(name string) {
		profile := *s.Profile
		profile.Tenant = name
		check(t, clusterdir.SetUpDev(ctx, &profile))
	}
	id := startAction(t, s.Cluster, api.MaxLeaseMS)
	must(s.Client("agent").Outcome(ctx, api.OutcomeArgs{MissionID: "m", AuthorizationID: id, Status: api.Succeeded}))(t)
	must(s.Client("alice").Cancel(ctx, "alice", "m", "its state is now read from the journal"))(t)
	addTenant(busyTenant)
	assertFact(t, s.Client("alice"), "in-the-snapshot")
	s.Converge()
	for i := range s.Size() {
		s.Snapshot(i)
	}
	addTenant("second")
	assertFact(t, s.Client("alice"), "in-the-log")
	s.Converge()
	s.Await("n3 to save the certificate and the members", func() bool {
		_, err := os.Stat(filepath.Join(s.Config(damagedNode).DataDir, "members.json"))
		return err == nil && s.Node(damagedNode).CertifiedSize() == s.Node(0).View().JournalSize
	})
}

// damages returns one of so many shares of the damages to n3's files.
func (s *sweep) damages(share, shares int) (list []damage) {
	only := must(regexp.Compile(*damageOnly))(s.t)
	for i, f := range s.folders[damagedNode] {
		for at, d := range f.damages(mathrand.New(mathrand.NewPCG(*damageSeed, uint64(i))), *damageAll) {
			if (i+at)%shares == share && only.MatchString(f.path) {
				list = append(list, d)
			}
		}
	}
	return list
}

func (s *sweep) stopAll() {
	var stopping sync.WaitGroup
	for i := range s.Size() {
		stopping.Go(func() { s.Stop(i) })
	}
	stopping.Wait()
}

// reset restores n3's folder. If n3 has run, the others know that it came further and would refuse
// it as an older copy, whatever the damage. So they then go back to the same moment.
func (s *sweep) reset() {
	if s.met {
		s.stopAll()
		for _, i := range []int{1, 0} { // n1 starts an election at once
			s.folders[i].restore(s.t, s.configs[i].DataDir)
			s.Restart(i)
		}
		s.met = false
	}
	s.folders[damagedNode].restore(s.t, s.configs[damagedNode].DataDir)
}

func (s *sweep) control() sweepResult {
	s.reset()
	result, err := s.run("with no damage")
	if err != nil {
		s.t.Fatalf("with no damage: %v", err)
	}
	return result
}

func (s *sweep) try(d damage) sweepResult {
	s.reset()
	dir := s.configs[damagedNode].DataDir
	check(s.t, d.do(filepath.Join(dir, d.path)))
	result, err := s.run(d.String())
	if err != nil && !namesDamage(strings.ReplaceAll(err.Error(), dir, "DATA"), d.path) {
		s.t.Errorf("%s: the error does not name the damage: %v", d, err)
	}
	return result
}

// namesDamage reports whether a message says that the file is damaged or missing. For a file of a
// snapshot, it may name the folder of snapshots.
func namesDamage(message, path string) bool {
	named := strings.Contains(message, "DATA/"+path) ||
		strings.Contains(message, "DATA/"+filepath.Dir(path)) && strings.Contains(message, filepath.Base(path))
	if strings.HasPrefix(path, "snapshots") {
		named = strings.Contains(message, "DATA/snapshots")
	}
	return named && regexp.MustCompile("damaged|missing").MatchString(message) || path == "raft" && strings.Contains(message, "DATA has no Raft log")
}

// run starts n3, and returns the error with which it refused or stopped, if it did.
func (s *sweep) run(what string) (sweepResult, error) {
	defer func(failedBefore bool) {
		if s.t.Failed() && !failedBefore {
			s.t.Logf("the first failure came from %s", what)
		}
	}(s.t.Failed())
	hang := time.AfterFunc(5*time.Minute, func() { panic("the node hangs: " + what) })
	defer hang.Stop()

	n, err := server.Start(s.configs[damagedNode], metrics.New)
	if err != nil {
		s.certifyCommand()
		s.wantHealthy()
		return refused, err
	}
	s.met = true
	defer n.Close()
	// A node that keeps running must answer all in the end, since its peers are healthy.
	unanswered := s.reads
	s.Await("the node to stop or to answer", func() bool {
		var wrong error
		if unanswered, wrong = askAll(n, unanswered); wrong != nil {
			s.t.Errorf("%s: %v", what, wrong)
		}
		return len(unanswered) == 0 || n.Err() != nil
	})
	checkpoint := s.certifyCommand()
	s.Await("the node to stop or to apply a new command", func() bool {
		view := n.View()
		return n.Err() != nil || view.Ready && view.JournalSize >= checkpoint.Size && view.JournalMissing == 0
	})
	if root, err := n.Journal().RootAt(checkpoint.Size); err == nil && root != checkpoint.Root {
		s.t.Errorf("%s: the node's root is not the certified one", what)
	}
	if servers := n.Raft().Servers(); !slices.Equal(servers, s.servers) {
		s.t.Errorf("%s: the node's Raft members are %v, want %v", what, servers, s.servers)
	}
	closeErr := n.Close()
	s.wantHealthy()
	if err := n.Err(); err != nil {
		s.certifyCommand()
		return stopped, err
	}
	check(s.t, closeErr)
	return sameHistory, nil
}

// certifyCommand has n1 take a command, and returns the checkpoint of its receipt.
func (s *sweep) certifyCommand() quorum.Checkpoint {
	var reply api.Reply
	s.Await("a command to be certified", func() bool {
		s.wantHealthy()
		reply = s.Node(0).Submit(s.t.Context(), []api.Request{{Command: must(contract.Sign(s.alice, contract.DomainCommand, api.Command{
			Cluster: s.Profile.Cluster, Tenant: busyTenant, Op: api.OpFactAssert, Args: cj1.MustMarshal(api.Fact{Name: "carries-on"}),
			Nonce: rand.Text(), ExpiresAt: time.Now().Add(time.Minute).UnixMilli(),
		}))(s.t)}})[0]
		return reply.Code != api.CodeUnavailable && reply.Code != api.CodeOutcomeUnknown
	})
	if !reply.OK {
		s.t.Fatalf("a command got %s: %s", reply.Code, reply.Message)
	}
	return must(reply.Receipt.Verify(s.Profile.Config(s.alice).Trust))(s.t)
}

func (s *sweep) wantHealthy() {
	for i := range damagedNode {
		if check(s.t, s.Node(i).Err()); s.Node(i).View().Forked {
			s.t.Fatalf("%s reports a fork", s.ID(i))
		}
	}
}

type sweepResult int

const (
	refused sweepResult = iota // to start
	stopped                    // later, when it read the damaged data
	sameHistory
)

// sweepCounts counts the results for each file.
type sweepCounts struct {
	mu     sync.Mutex
	byFile map[string]map[sweepResult]int
}

var snapshotName = regexp.MustCompile(`\d+-\d+-\d+`)

func (c *sweepCounts) add(path string, result sweepResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rows := []string{snapshotName.ReplaceAllString(path, "ID"), "~ all damages"}
	if path == "none" {
		rows = []string{"~ controls"}
	}
	for _, row := range rows {
		if c.byFile[row] == nil {
			c.byFile[row] = map[sweepResult]int{}
		}
		c.byFile[row][result]++
	}
}

func (c *sweepCounts) String() string {
	text := fmt.Sprintf("%-24s %8s %8s %8s %13s\n", "", "starts", "refused", "stopped", "same history")
	for _, row := range slices.Sorted(maps.Keys(c.byFile)) {
		n := c.byFile[row]
		text += fmt.Sprintf("%-24s %8d %8d %8d %13d\n", strings.TrimPrefix(row, "~ "), n[refused]+n[stopped]+n[sameHistory], n[refused], n[stopped], n[sameHistory])
	}
	return text
}
