package clustercmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/version"
	"github.com/cain42/cain/quorum"
)

func backupCommands(a *app.App) []*cobra.Command {
	return []*cobra.Command{backupCommand(a), backupKeyCommand(a), restoreCommand(a)}
}

func backupCommand(a *app.App) *cobra.Command {
	var out, check, fromNode, trustPath string
	cmd := &cobra.Command{
		Use:   "backup (--out FILE [--from-node CONFIG] | --check FILE)",
		Short: "Save the whole cluster in one verified file",
		Long: `Save every tenant's state and the whole journal, while the cluster runs. This
needs an admin's key, or one from 'cainctl cluster backup-key add'. The file is read
back and verified before it is renamed to FILE.

With --from-node, the file is made from the folder of one stopped node instead,
for when a majority is lost. No majority certifies it: it may hold commands that
were never committed, and lack some that were acknowledged.`,
		Example: `  cainctl cluster backup --out monday.cain
  cainctl cluster backup --check monday.cain --trust prod/trust.json
  cainctl cluster backup --out last.cain --from-node n2/node.yaml`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var b *backup.Backup
			switch {
			case (out == "") == (check == "") || check != "" && fromNode != "" || check == "" && trustPath != "":
				return app.Usagef("give --out, perhaps with --from-node; or --check, perhaps with --trust")
			case out == "-" || check == "-":
				return app.Usagef("a backup is a file, and cannot go through standard input or output").WithHint("name a file in place of -")
			case check != "":
				b, err = checkBackup(a, check, trustPath)
			case fromNode != "":
				b, err = salvage(fromNode, out)
			default:
				b, err = backUp(cmd.Context(), a, out)
			}
			if err != nil {
				return err
			}
			warnIfUncertified(a, b)
			return a.Result(map[string]any{"file": out + check, "node": b.Node, "checkpoint": b.Origin()}, func() {
				a.Printf("%s is a verified backup of cluster %s, with %d records, from node %s.\n", out+check, b.Cluster, b.Size, b.Node)
			})
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "write to `FILE`")
	cmd.Flags().StringVar(&check, "check", "", "verify this `FILE` instead, offline")
	cmd.Flags().StringVar(&fromNode, "from-node", "", "read the stopped node that this node.yaml `FILE` describes")
	cmd.Flags().StringVar(&trustPath, "trust", "", "the cluster's trust.json `FILE` (default: the profile's)")
	return cmd
}

func warnIfUncertified(a *app.App, b *backup.Backup) {
	if !b.Origin().Certified {
		a.Warnf("only node %s vouches for this backup: it may hold uncommitted commands, and lack acknowledged ones", b.Node)
	}
}

// loadTrust reads a trust file, or else the profile's, with the later rosters that are saved beside it.
func loadTrust(a *app.App, path string) (*quorum.Trust, error) {
	if path == "" {
		profile, err := a.Profile()
		if err != nil {
			return nil, err
		}
		return client.SavedRosters(filepath.Dir(profile.Path()), profile.Config(nil).Trust), nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, app.Usagef("--trust: %w", err)
	}
	trust, err := quorum.ParseTrust(text)
	if err != nil {
		return nil, app.Usagef("%s: %w", path, err)
	}
	return client.SavedRosters(filepath.Dir(path), trust), nil
}

func backUp(ctx context.Context, a *app.App, path string) (*backup.Backup, error) {
	c, err := a.Client("admin", "backup")
	if err != nil {
		return nil, err
	}
	trust, err := loadTrust(a, "")
	if err != nil {
		return nil, err
	}
	return backup.Save(path, trust, func(w io.Writer) error { return c.Backup(ctx, w) })
}

func salvage(configPath, path string) (*backup.Backup, error) {
	config, err := clusterdir.LoadNodeConfig(configPath)
	if err != nil {
		return nil, err
	}
	node, err := config.LoadIdentity()
	if err != nil {
		return nil, app.Usagef("--from-node: %w", err)
	}
	return backup.Salvage(node, config.DataDir, path)
}

// withBackup opens a backup, verifying it against the trust file, and calls use.
func withBackup(a *app.App, path, trustPath string, use func(*backup.Backup) error) error {
	trust, err := loadTrust(a, trustPath)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return app.Usagef("%w", err)
	}
	defer file.Close()
	b, err := backup.Open(file, trust)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return use(b)
}

func checkBackup(a *app.App, path, trustPath string) (checked *backup.Backup, err error) {
	err = withBackup(a, path, trustPath, func(b *backup.Backup) error {
		checked = b
		return b.Records(func([]byte) error { return nil })
	})
	return checked, err
}

// profileUsesTLS looks for the cluster's profile beside the trust file, and then at the one in use.
// It is for a backup under rules version 1 or from a stopped node, which does not say.
func profileUsesTLS(a *app.App, trustPath, cluster string) bool {
	profile, err := client.LoadProfile(filepath.Dir(trustPath))
	if err != nil || profile.Cluster != cluster {
		profile, err = a.Profile()
	}
	return err == nil && profile.Cluster == cluster && profile.CA != ""
}

func restoreCommand(a *app.App) *cobra.Command {
	var trustPath string
	var layout clusterLayout
	cmd := &cobra.Command{
		Use:   "restore FILE --dir D --node ID=HOST:PORT ...",
		Short: "Write a new cluster that continues a backup",
		Long: `Verify a backup, and write a cluster's folder as 'cluster init' does, with each
node holding the backup's data. Nothing is started. If the old cluster's API used
TLS, so does the new one's, unless you pass --tls=false.

A backup may revive what was cancelled after it. So the new cluster has a new id
and trust.json, admissions and approvals are void, and every live mission is
suspended until its principal resumes it.`,
		Example: `  cainctl cluster restore monday.cain --trust prod/trust.json --dir prod2 --tenant acme \
    --node n1=cain1.example:7400 --node n2=cain2.example:7400 --node n3=cain3.example:7400`,
		Args: app.Args("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			nodes, err := layout.nodes(a)
			if err != nil {
				return err
			}
			return withBackup(a, args[0], trustPath, func(b *backup.Backup) error {
				if !cmd.Flags().Changed("tls") {
					layout.options.TLS = b.TLS || profileUsesTLS(a, trustPath, b.Cluster)
				}
				profile, err := b.Restore(layout.dir, nodes, layout.options, time.Now())
				if err != nil {
					return err
				}
				warnIfUncertified(a, b)
				if err := restoreWebhooks(a, trustPath, layout.dir, nodes); err != nil {
					return err
				}
				path, rules := clusterdir.ProfilePath(layout.dir), b.State.RulesVersion()
				return a.Result(map[string]any{"cluster": profile.Cluster, "profile": path, "nodes": layout.configs(nodes), "from": b.Origin(), "rules": rules}, func() {
					a.Printf("Wrote cluster %s to %s, from %d records of cluster %s. Next:\n", profile.Cluster, layout.dir, b.Size, b.Cluster)
					layout.printStart(a, nodes)
					a.Printf("Give every client the new profile, trust.json and CA. Identities keep their keys; add other admins and backup keys again.\n")
					a.Printf("Every live mission is suspended until its principal runs 'cainctl mission resume'.\n")
					if rules < version.Rules {
						a.Printf("Like the backup, the cluster follows rules version %d. Once it runs, 'cainctl cluster upgrade' raises that to %d.\n", rules, version.Rules)
					}
				})
			})
		},
	}
	layout.addFlags(cmd)
	cmd.Flags().StringVar(&trustPath, "trust", "", "the old cluster's trust.json `FILE` (default: the profile's)")
	return cmd
}
