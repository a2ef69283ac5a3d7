// Package run is the sandbox of 'cainctl run', and of exec and mcp when they isolate a command. It puts together
// the layout of the files, the egress proxy, the hooks and the model gateway, all of which run outside and hold the keys.
//
//	sandbox := &run.Sandbox{Agent: agent, Mission: "fix-build", Dir: dir, Home: home, Hooks: hooks, Models: models}
//	runner := exec.Runner{Agent: agent, Mission: "fix-build", Confine: exec.ConfineIsolated, Sandbox: sandbox}
//	result, err := runner.Run(ctx, command)
//	summary := sandbox.Summary()
package run

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/egress"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/run/files"
)

// A Sandbox serves one command. Agent, Mission, Dir, Hooks and Models are required.
type Sandbox struct {
	// Executor, named ExecutorName, settles the bytes sent. Without one, what was held stays charged.
	Agent, Executor *client.Client
	ExecutorName    string
	Mission         string
	// Context is journaled with each host.
	Context map[string]string
	// Dir is the real path of the working directory, and Home the folder that is shown at $HOME.
	Dir, Home string
	// PassEnv has the variables to pass in besides the harmless ones, as NAME or NAME=VALUE.
	PassEnv []string
	Publish []Port
	// ToolServer says that the command is no agent. It gets no hooks, and the model gateway only if PassEnv names one of its variables.
	ToolServer bool
	// Nodes are the cluster's URLs, which the proxy never reaches.
	Nodes  []string
	Hooks  *Hooks
	Models *Models
	// Wait, OnWait and OnOpen are as in permit.Asker, for a host that needs approval.
	Wait           time.Duration
	OnWait, OnOpen func(*permit.Pending)
	// OnNote, if set, is told before the command starts what could not be protected or will not work. The text may hold any file name.
	OnNote func(string)
	// OnStart, if set, is called when only the command is left to start.
	OnStart func()

	policy    *confine.Policy
	bounds    permit.Bounds
	layout    *files.Layout
	proxy     *egress.Proxy
	published []net.Listener
	cancel    context.CancelFunc
	workers   sync.WaitGroup

	toolchains []string
}

// Prepare completes the policy. Close must follow, even after an error.
func (s *Sandbox) Prepare(ctx context.Context, policy *confine.Policy, bounds permit.Bounds) (err error) {
	s.policy, s.bounds = policy, bounds
	for _, port := range s.Publish {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", loopbackPort(port.Host).String())
		if err != nil {
			return fmt.Errorf("publish port %d: %w", port.Inside, err)
		}
		s.published = append(s.published, listener)
	}
	if s.layout, err = files.Plan(ctx, files.Config{Mission: &bounds.Mission.Mission, Policy: policy, Dir: s.Dir, PrivateHome: s.Home}); err != nil {
		return err
	}
	policy.Isolation = &s.layout.Isolation
	if self, err := os.Executable(); err == nil { // the hooks run it
		policy.Isolation.Programs = append(policy.Isolation.Programs, confine.Existing(self)...)
	}
	s.toolchains = missingToolchains(policy, os.Getenv("PATH"))
	if s.OnNote != nil {
		notes := append(wideScopeNotes(policy), s.layout.Notes()...)
		if slices.ContainsFunc(bounds.Mission.Mission.AllowedActionClasses, contract.IsModelClass) {
			notes = append(notes, s.Models.Notes...)
		}
		for _, note := range notes {
			s.OnNote(note)
		}
	}
	return nil
}

// A service answers inside, and returns the variables by which programs find it.
type service interface {
	Serve(context.Context, func(netip.AddrPort) (net.Listener, error), *confine.Policy) ([]string, error)
}

func (s *Sandbox) services() []service {
	if !s.ToolServer {
		return []service{s.Models, s.Hooks}
	}
	for _, entry := range llm.Environment("", s.Models.Config.Upstreams) {
		if slices.ContainsFunc(s.PassEnv, func(passed string) bool { return variableName(passed) == variableName(entry) }) {
			return []service{s.Models}
		}
	}
	return nil
}

// Serve starts the services on the sandbox's loopback, until ctx ends, and returns the command's whole environment.
// It calls stop if the command must end although its lease holds.
func (s *Sandbox) Serve(ctx context.Context, inside *confine.Namespaces, stop func(error)) ([]string, error) {
	ctx, s.cancel = context.WithCancel(ctx)
	s.proxy = egress.New(egress.Config{Agent: s.Agent, Executor: s.Executor, ExecutorName: s.ExecutorName, Mission: s.Mission,
		Context: s.Context, Wait: s.Wait, Nodes: s.Nodes, Providers: s.Models.Hosts(), OnWait: s.OnWait, OnOpen: s.OnOpen})
	// The scope's ports come first, so that none is picked for a service.
	if err := s.proxy.Forward(ctx, inside.Listen); err != nil {
		return nil, err
	}
	listener, err := inside.Listen(loopbackPort(0))
	if err != nil {
		return nil, fmt.Errorf("listen for the proxy: %w", err)
	}
	s.proxy.Serve(ctx, listener)
	env := s.layout.Environment(os.Environ(), s.PassEnv)
	view, err := viewOf(s.policy, "")
	if err == nil {
		err = dropWritablePath(view) // only now, since the command gets the whole PATH
	}
	if err != nil {
		return nil, err
	}
	env = override(env, egress.Environment(netip.MustParseAddrPort(listener.Addr().String())))
	for _, service := range s.services() {
		own, err := service.Serve(ctx, inside.Listen, s.policy)
		if err != nil {
			return nil, err
		}
		env = override(env, own)
	}
	for i, listener := range s.published {
		s.workers.Go(func() { publish(ctx, listener, s.Publish[i].Inside, inside.Dial) })
	}
	s.workers.Go(func() { s.watch(ctx, stop) })
	s.workers.Go(func() { s.guard(ctx, inside, stop) })
	if s.OnStart != nil {
		s.OnStart()
	}
	return env, nil
}

// Close settles what the command used. Call it once the command's processes are gone.
func (s *Sandbox) Close() {
	if s.cancel != nil {
		s.cancel()
	}
	for _, listener := range s.published {
		listener.Close()
	}
	if s.proxy != nil {
		s.workers.Go(s.proxy.Close)
	}
	s.workers.Go(s.Models.Close)
	s.workers.Go(s.Hooks.Close)
	s.workers.Wait()
	if s.layout != nil {
		s.layout.Close()
	}
}

// A Summary is what happened in a sandbox. Its text may be the command's own.
type Summary struct {
	Hosts        []egress.Host    `json:"hosts"`
	RefusedHosts []egress.Refusal `json:"refused_hosts"`
	Models       llm.Totals       `json:"models"`
	Hooks        HookReport       `json:"hooks"`
	// Warnings name the changes that take effect outside the sandbox later.
	Warnings []string `json:"warnings"`
}

// Summary is complete after Close.
func (s *Sandbox) Summary() Summary {
	summary := Summary{Hosts: []egress.Host{}, RefusedHosts: []egress.Refusal{}, Warnings: []string{},
		Models: s.Models.Report(), Hooks: s.Hooks.Report()}
	if s.proxy != nil {
		report := s.proxy.Report()
		summary.Hosts, summary.RefusedHosts = append(summary.Hosts, report.Hosts...), append(summary.RefusedHosts, report.Refusals...)
	}
	if s.layout != nil {
		summary.Warnings = append(summary.Warnings, s.layout.Warnings()...)
	}
	return summary
}

// override returns env with each of own in place of any entry of that name, since programs differ in which of two they read.
func override(env, own []string) []string {
	return append(slices.DeleteFunc(env, func(entry string) bool {
		return slices.ContainsFunc(own, func(other string) bool { return variableName(other) == variableName(entry) })
	}), own...)
}

func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}
