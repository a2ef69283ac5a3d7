package cli_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/repo"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func (u *user) startNodes(dir string) {
	paths, err := filepath.Glob(filepath.Join(u.dir, dir, "*", "node.yaml"))
	u.check(err)
	var nodes []*server.Node
	for _, path := range paths {
		config, err := server.LoadConfig(path, io.Discard, hclog.Off)
		u.check(err)
		node, err := server.Start(config, metrics.New)
		u.check(err)
		u.Cleanup(func() { u.check(node.Close()) })
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		u.check(node.AwaitReady(u.Context()))
	}
}

// Only the nodes' addresses differ from the page.
func TestTheClusterGuideEndsInAMission(t *testing.T) {
	t.Parallel()
	u := &user{T: t, dir: t.TempDir()}
	page, err := os.ReadFile(filepath.Join(repo.Path(), "docs/guides/cluster.md"))
	u.check(err)
	setUp, _, _ := strings.Cut(string(page), "\n## Archives")
	setUp = regexp.MustCompile(`cain\d\.example:7400`).ReplaceAllStringFunc(setUp, func(string) string {
		return fmt.Sprintf("127.0.0.1:%d", testcluster.ReservePorts(t, 2))
	})
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(setUp, -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			line, _, _ = strings.Cut(line, " #")
			switch program, args, _ := strings.Cut(strings.TrimSpace(line), " "); {
			case program == "cainnode":
				u.startNodes("prod")
			case program == "export":
				u.profile = strings.TrimPrefix(args, "CAIN_PROFILE=")
			case strings.Contains(args, "mission approve"):
				u.confirm(args, func() {}, 0, "Installed version 1")
			default:
				u.run(args, 0)
			}
		}
	}
	u.run("--profile builder mission list", 0, "ACTIVE")
}

func TestRemovingANodeAsksOnlyOnATerminal(t *testing.T) {
	u, _ := newUser(t)
	for _, id := range []string{"j1", "j2"} {
		u.run(fmt.Sprintf("cluster add %s=127.0.0.1:%d --wait 0", id, testcluster.ReservePorts(t, 2)), 0)
	}
	u.confirm("cluster remove j1", func() { u.run("status", 0, "j1") }, 0, "Remove the node j1 permanently?", "j1 is removed")
	u.run("cluster remove j2", 0, "j2 is removed")
}

func TestARestoredClusterStaysOnTLS(t *testing.T) {
	t.Parallel()
	u := &user{T: t, dir: t.TempDir(), profile: "old"}
	u.run(fmt.Sprintf("cluster init --dir old --tls --node n1=127.0.0.1:%d", testcluster.ReservePorts(t, 2)), 0)
	t.Run("while the node runs", func(t *testing.T) {
		u := &user{t, u.dir, u.profile}
		u.startNodes("old")
		u.run("profile new copy", 0)
		u.run("--profile copy key new nightly", 0)
		u.run("cluster backup-key add nightly --key copy/keys/nightly.pub", 0)
		u.run("--profile copy cluster backup --out online", 0)
	})
	u.run("cluster backup --out salvaged --from-node old/n1/node.yaml", 0)
	trust, err := os.ReadFile(filepath.Join(u.dir, "old", "trust.json"))
	u.check(err)
	u.write("trust.json", string(trust))
	u.profile = ""
	for i, c := range [][2]string{
		{"online --trust trust.json", "https:"},
		{"salvaged --trust old/trust.json", "https:"},
		{"salvaged --profile old", "https:"},
		{"online --trust trust.json --tls=false", "http:"},
	} {
		u.run(fmt.Sprintf("cluster restore %s --dir new%d --node r1=127.0.0.1:7400", c[0], i), 0)
		profile, err := client.LoadProfile(filepath.Join(u.dir, fmt.Sprint("new", i)))
		if u.check(err); !strings.HasPrefix(profile.Endpoints[0], c[1]) {
			t.Errorf("restore %s gave %s", c[0], profile.Endpoints[0])
		}
	}
}

// The cluster's history stands in for one that a removed admin made: to a profile that
// knows another successor of the first roster, the two cannot be told apart.
func TestRostersThatContradictTheKnownOnesAreRefused(t *testing.T) {
	u, cluster := newUser(t)
	first := cluster.Profile.Config(nil).Trust
	known := first.Current()
	digest, err := first.Records()[0].Digest()
	u.check(err)
	known.Seq, known.PrevDigest, known.Admins = 2, digest, []contract.Key{cluster.Signer("alice").Key()}
	signed, err := contract.Sign(cluster.Signer("admin"), contract.DomainRoster, known)
	u.check(err)
	u.run("profile new careful olga", 0)
	u.run("identity add olga --role operator --key careful/keys/olga.pub", 0)
	u.write("careful/"+client.RostersFile, string(cj1.MustMarshal(api.RostersView{Rosters: append(first.Records(), signed)})))

	u.run("cluster admin add planner", 0)
	u.run("cluster backup --out backup", 0)
	u.run("journal export --out export", 0)
	const why = "roster 2 is not the one that is already known"
	u.run("--profile careful cluster admin list", 1, why)
	u.run("cluster backup --check backup --trust careful/trust.json", 1, why)
	u.run("verify export --trust careful/trust.json", 1, why)
	u.run("verify export", 0)
}
