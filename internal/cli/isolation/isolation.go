// Package isolation builds the sandbox for 'cainctl run', and for exec and mcp with --confine isolated.
package isolation

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/hookcmd"
	"github.com/cain42/cain/internal/cli/llmcmd"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/enforce/run"
	"github.com/cain42/cain/internal/enforce/run/files"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/util/realpath"
)

// Options are the flags of a sandbox. The zero value is the default.
type Options struct {
	Home         string
	Env, Publish []string
	// Models has flags of its own, which AddFlags leaves out.
	Models llmcmd.Flags
}

// AddFlags adds --home, --env and --publish.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Home, "home", "", "show the folder `DIR` as the isolated command's home (default: one kept for this workspace)")
	flags.StringArrayVar(&o.Env, "env", nil, "pass a variable to the isolated command, as `NAME[=VALUE]`; repeatable")
	flags.StringArrayVar(&o.Publish, "publish", nil, "reach a port of the isolated command on this machine's loopback, as `[HOSTPORT:]PORT`; repeatable")
}

// Sandbox returns a sandbox in the working directory for r's agent, executor and mission, and makes r use it.
func (o *Options) Sandbox(ctx context.Context, a *app.App, r *exec.Runner) (*run.Sandbox, error) {
	profile, err := a.Profile()
	if err != nil {
		return nil, err
	}
	s := &run.Sandbox{Agent: r.Agent, Executor: r.Executor, ExecutorName: r.ExecutorName, Mission: r.Mission, Context: r.Context,
		PassEnv: o.Env, Nodes: profile.Endpoints, Wait: r.Wait, OnWait: r.OnWait, OnOpen: hook.RaiseNotice, Hooks: hookcmd.Supervised(a, r)}
	s.OnNote = func(note string) { a.Warnf("%s", note) }
	if err := o.checkEnv(); err != nil {
		return nil, err
	}
	if s.Publish, err = o.ports(); err != nil {
		return nil, err
	}
	if s.Dir, err = realpath.Resolve("."); err != nil {
		return nil, err
	}
	r.Hidden, r.ProfileDir = clusterdir.Secrets(profile), filepath.Dir(profile.Path())
	if store, err := restore.DefaultStore(); err == nil { // earlier actions' copies are there even if this one saves none
		r.Hidden = append(r.Hidden, store)
	}
	if s.Home, err = o.home(s.Dir, r.Hidden); err != nil {
		return nil, err
	}
	if s.Models, err = o.Models.Supervised(ctx, a, r); err != nil {
		return nil, err
	}
	s.Models.Log = func(line string) { a.Notef("cainctl: %s\n", line) }
	r.Confine, r.Sandbox = exec.ConfineIsolated, s
	return s, nil
}

// DefaultExecutor returns the identity that settles a sandbox's costs: the credential's
// executor, or else that of a local cluster. It is empty if that key is not here.
func DefaultExecutor(a *app.App) string {
	name := "executor"
	if credential := a.CredentialFor("agent"); credential != nil && credential.Executor != "" {
		name = credential.Executor
	}
	if !a.HasKey(name) {
		return ""
	}
	return name
}

// checkEnv quotes no value, since it may be secret.
func (o *Options) checkEnv() error {
	for _, entry := range o.Env {
		switch name, _, _ := strings.Cut(entry, "="); {
		case name == "" || strings.ContainsAny(name, " \t\r\n,"):
			return app.Usagef("--env takes one variable, as NAME or NAME=VALUE").WithHint("repeat the flag for each")
		case name == client.CredentialVariable:
			return app.Usagef("%s stays outside the sandbox, which acts with it on the command's behalf", name).WithHint("leave out --env %s", name)
		}
	}
	return nil
}

func (o *Options) ports() (ports []run.Port, _ error) {
	for _, text := range o.Publish {
		port, err := run.ParsePort(text)
		if err != nil {
			return nil, app.Usagef("--publish %w", err).WithHint("write it as 3000 or 8080:3000; a port is published on 127.0.0.1 only")
		}
		if slices.ContainsFunc(ports, func(other run.Port) bool { return other.Host == port.Host }) {
			return nil, app.Usagef("--publish gives the host's port %d twice", port.Host)
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// home refuses a folder that would bring in what the sandbox keeps out, since all of it is writable inside.
func (o *Options) home(dir string, hidden []string) (string, error) {
	if o.Home == "" {
		return files.DefaultHome(stakes.At(dir).Workspace())
	}
	home, err := realpath.Resolve(o.Home + "/")
	if err != nil {
		return "", app.Usagef("--home: %w", err)
	}
	own, _ := os.UserHomeDir()
	for _, path := range confine.Existing(append([]string{own, dir}, hidden...)...) {
		if realpath.Within(path, home) {
			return "", app.Usagef("--home %s holds %s, and the command can read and change all of its home", o.Home, path).
				WithHint("name a folder of its own; it is made if it does not exist")
		}
	}
	return home, nil
}

// ToolchainHint says what to add to the mission if a program on PATH cannot start. It is empty if all can.
func ToolchainHint(s *run.Sandbox) string {
	lines := s.MissingToolchains()
	if len(lines) == 0 {
		return ""
	}
	return "PATH has folders outside the mission's scope. If a program was denied or not found, add its line to resource_scope: " + app.Brief(strings.Join(lines, ", "), 600)
}

// Report warns of what a sandbox refused, and of changes that take effect outside it later. It accepts nil.
func Report(a *app.App, s *run.Sandbox) {
	if s == nil {
		return
	}
	summary := s.Summary()
	for _, refusal := range summary.RefusedHosts {
		a.Warnf("refused %s: %s", refusal.Host, refusal.Reason)
	}
	for _, warning := range summary.Warnings {
		a.Warnf("%s", warning)
	}
}
