package hookcmd

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/realpath"
)

const probeTimeout = 2 * time.Second

// An edit is the result of changing one host's settings.
type edit struct {
	Host    string `json:"host"`
	File    string `json:"file"`
	Changed bool   `json:"changed"`

	host *hook.Host
}

type edits struct {
	Hooks []edit `json:"hooks"`
}

const userUsage = "use the settings of all your projects, not those of this folder"

func installCommand(a *app.App) *cobra.Command {
	var o options
	var user bool
	cmd := &cobra.Command{
		Use:   "install [HOST...] [--mission M]",
		Short: "Add the hook to a coding agent's settings",
		Long: `Add the hook to this folder's settings for each HOST: claude, codex, gemini,
cursor or copilot. With none, it uses those that are on PATH or have a settings
folder. All else in the files stays as it is. Run it again to change the mission,
or if cainctl moves.`,
		Example:   "  cainctl hook install claude --mission coding\n  cainctl hook install codex gemini --user --mission coding --wait 2m",
		ValidArgs: hostNames(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if !user { // this folder's mission is no default for all the others
				if err := a.DefaultMission(cmd.Context(), &o.mission); err != nil {
					return err
				}
			}
			if err := o.check(); err != nil {
				return err
			}
			hosts, err := chooseHosts(names)
			if err != nil {
				return err
			}
			done, err := o.install(cmd.Context(), a, hosts, a.As("agent"), user)
			if err != nil {
				return err
			}
			return a.Result(done, func() { done.printInstalled(a) })
		},
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&user, "user", false, userUsage)
	return cmd
}

func (o *options) install(ctx context.Context, a *app.App, hosts []*hook.Host, name string, user bool) (edits, error) {
	agent, profile, err := connect(a, name)
	if err != nil {
		return edits{}, err
	}
	defer agent.Close()
	self, err := ownPath()
	if err != nil {
		return edits{}, err
	}
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := agent.Mission(probing, o.mission); err != nil {
		a.Warnf("%s cannot read the mission %s, and every call is denied until it can: %v", name, o.mission, err)
	}
	dir, err := realpath.Resolve(".")
	if err != nil {
		return edits{}, err
	}
	created := missingSettings(hosts, dir)
	done, err := editEach(hosts, user, func(host *hook.Host, file string) (bool, error) {
		for _, obstacle := range host.Warnings(file, dir) {
			a.Warnf("%s", obstacle)
		}
		command := []string{self, "hook", host.Name, "--mission", o.mission, "--wait", o.wait.String(),
			"--profile", profile.Path(), "--tenant", profile.Tenant, "--as", name}
		if o.restorePoints == "off" {
			command = append(command, "--restore-points", "off")
		}
		changed, err := host.Install(file, command, o.wait+hostMargin)
		if err == nil && !user {
			registerSettings(a, file, true)
		}
		return changed, err
	})
	if !user && len(done.Hooks) > 0 {
		err = errors.Join(err, folders.Update(dir, func(f *folders.Folder) {
			f.Cluster, f.Tenant, f.Mission = profile.Cluster, profile.Tenant, o.mission
			f.Hosts, f.Created = union(f.Hosts, done.hosts()), union(f.Created, created)
		}))
	}
	if store, _ := o.restorePoints.Store(); err == nil && !user { // the flag has been checked
		if err := permit.Prepare(ctx, store, "."); err != nil {
			a.Warnf("no first restore point was saved, so the agent's first change will try again: %v", err)
		}
	}
	return done, err
}

func (e edits) hosts() (names []string) {
	for _, one := range e.Hooks {
		names = append(names, one.Host)
	}
	return names
}

func union(x, y []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(x, y))))
}

// forgetHosts keeps doctor from expecting hooks that were removed on purpose.
func forgetHosts(names []string) error {
	dir, err := realpath.Resolve(".")
	if err != nil {
		return err
	}
	if f, err := folders.Get(dir); err != nil || len(f.Hosts) == 0 {
		return err
	}
	return folders.Update(dir, func(f *folders.Folder) {
		f.Hosts = slices.DeleteFunc(f.Hosts, func(name string) bool { return slices.Contains(names, name) })
	})
}

// registerSettings only warns, since the hook works in this folder without it.
func registerSettings(a *app.App, file string, installed bool) {
	if err := hook.RegisterSettings(file, installed); err != nil {
		a.Warnf("git's excluded files and other worktrees were not updated for %s: %v", file, err)
	}
}

// ownPath prefers the name on PATH, which may be a link that survives an upgrade.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	named, _ := exec.LookPath("cainctl") // if there is none, Stat fails
	running, _ := os.Stat(self)
	if found, err := os.Stat(named); err == nil && filepath.IsAbs(named) && os.SameFile(found, running) {
		return named, nil
	}
	return self, nil
}

func (e edits) printInstalled(a *app.App) {
	for _, one := range e.Hooks {
		if one.Changed {
			a.Printf("%s the hook for %s in %s.\n", app.Green.Of("Installed"), one.host.Title, one.File)
		} else {
			a.Printf("The hook for %s is in %s already.\n", one.host.Title, one.File)
		}
		a.Printf("  %s\n", one.host.Advice)
	}
}

func uninstallCommand(a *app.App) *cobra.Command {
	var user bool
	cmd := &cobra.Command{
		Use:       "uninstall [HOST...]",
		Short:     "Remove the hook from a coding agent's settings",
		Long:      "Remove what 'cainctl hook install' added for each HOST, or for all. It needs no cluster.",
		Example:   "  cainctl hook uninstall\n  cainctl hook uninstall codex --user",
		ValidArgs: hostNames(),
		RunE: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = hostNames()
			}
			hosts, err := chooseHosts(names)
			if err != nil {
				return err
			}
			done, err := editEach(hosts, user, func(_ *hook.Host, file string) (bool, error) {
				changed, err := hook.Uninstall(file)
				if err == nil && !user {
					registerSettings(a, file, false)
				}
				return changed, err
			})
			if err == nil && !user {
				err = forgetHosts(names)
			}
			if err != nil {
				return err
			}
			return a.Result(done, func() { done.printRemoved(a) })
		},
	}
	cmd.Flags().BoolVar(&user, "user", false, userUsage)
	return cmd
}

func (e edits) printRemoved(a *app.App) {
	for _, one := range e.Hooks {
		if one.Changed {
			a.Printf("Removed the hook for %s from %s.\n", one.host.Title, one.File)
		} else {
			a.Printf("There is no hook for %s in %s.\n", one.host.Title, one.File)
		}
	}
}

func editEach(hosts []*hook.Host, user bool, change func(*hook.Host, string) (bool, error)) (done edits, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return done, err
	}
	for _, host := range hosts {
		file := host.ProjectSettings(dir)
		if user {
			if file, err = host.UserSettings(); err != nil {
				return done, err
			}
		}
		changed, err := change(host, file)
		if err != nil {
			return done, app.Usagef("%s was left as it is: %w", file, err).WithHint("fix that, and run this again")
		}
		done.Hooks = append(done.Hooks, edit{host.Name, file, changed, host})
	}
	return done, nil
}

func hostNames() (names []string) {
	for _, host := range hook.Hosts {
		names = append(names, host.Name)
	}
	return names
}

// chooseHosts returns the named hosts, or else those in use.
func chooseHosts(names []string) (hosts []*hook.Host, err error) {
	for _, name := range names {
		if !slices.Contains(hostNames(), name) {
			return nil, app.Usagef("%q is not a host", name).WithHint("the hosts are %s", strings.Join(hostNames(), ", "))
		}
	}
	for _, host := range hook.Hosts {
		if slices.Contains(names, host.Name) || len(names) == 0 && host.InUse(".") {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) == 0 {
		return nil, app.Usagef("no coding agent was found").WithHint("add its name to the command: %s", strings.Join(hostNames(), ", "))
	}
	return hosts, nil
}
