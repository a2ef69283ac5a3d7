package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/realpath"
)

// Confinement says how strictly a Runner confines its commands.
type Confinement string

// The choices. The zero value stands for ConfineAuto.
const (
	ConfineAuto     Confinement = "auto"     // as far as the kernel can
	ConfineRequired Confinement = "required" // run nothing unless files and TCP can be restricted
	ConfineOff      Confinement = "off"      // leave even the environment alone
	ConfineIsolated Confinement = "isolated" // in namespaces, with the Runner's Sandbox
)

// These are variables so that tests can simulate other systems.
var kernelABI, probe = confine.ABI, confine.Probe

// A sandbox prepares one command's confinement. All methods accept nil, which
// stands for having none.
type sandbox struct {
	runner *Runner
	policy confine.Policy
	paths  forecast.Paths
	read   chan func() (permit.Bounds, error)
	// placeholders were made so that a rule could name them.
	placeholders []string

	// probed is set for an isolated command. It returns once the system is known to allow that, or not to.
	probed func() error
	// prepared says that the Runner's Sandbox must be closed.
	prepared bool
	// covered are the paths that mounts keep an isolated command from changing.
	covered []string
}

func (r *Runner) newSandbox() (*sandbox, error) {
	switch abi := kernelABI(); {
	case r.Confine == ConfineIsolated && r.Sandbox == nil:
		return nil, errors.New("isolation takes a Sandbox")
	case r.Confine == ConfineIsolated:
		s := &sandbox{runner: r, policy: confine.Policy{ABI: abi}, probed: sync.OnceValue(probe)}
		go s.ready() //nolint:errcheck // it runs while the restore point is saved, and Ask gets the result
		return s, nil
	case r.Confine == ConfineRequired && abi < confine.FullABI:
		return nil, fmt.Errorf("confinement is required, but it takes Landlock ABI %d (Linux 6.7) and this system has %d", confine.FullABI, abi)
	case r.Confine == ConfineOff || abi == 0:
		return nil, nil
	default:
		return &sandbox{runner: r, policy: confine.Policy{ABI: abi}}, nil
	}
}

func (s *sandbox) isolated() bool { return s != nil && s.probed != nil }

func (s *sandbox) ready() error {
	if !s.isolated() {
		return nil
	}
	return s.probed()
}

// begin reads the scopes in the background, while the cluster decides.
func (s *sandbox) begin(ctx context.Context) {
	if s == nil {
		return
	}
	read := make(chan func() (permit.Bounds, error), 1)
	s.read = read
	go func() {
		bounds, err := permit.ReadBounds(ctx, s.runner.Agent, s.runner.Mission)
		read <- func() (permit.Bounds, error) { return bounds, err }
	}()
}

// bounds returns the scopes of the exact version that the certificate names.
func (s *sandbox) bounds(ctx context.Context, l *permit.Lease) (permit.Bounds, error) {
	for retried := false; ; retried = true {
		bounds, err := (<-s.read)()
		if err == nil {
			if digest, _ := contract.DigestOf(contract.DomainMission, bounds.Mission.Mission); digest == l.Record.MissionDigest {
				return bounds, nil
			}
			err = errors.New("the mission changed as the command was admitted; try again")
		}
		if retried {
			return permit.Bounds{}, fmt.Errorf("read the scope to confine it to: %w", err)
		}
		s.begin(ctx)
	}
}

// preparePolicy returns the policy to start c under.
func (s *sandbox) preparePolicy(ctx context.Context, c Command, l *permit.Lease) (*confine.Policy, error) {
	if s == nil {
		return nil, nil
	}
	bounds, err := s.bounds(ctx, l)
	if err != nil {
		return nil, err
	}
	if s.paths, err = admittedPaths(l); err != nil {
		return nil, err
	}
	bounds = bounds.InWorktree(s.paths)
	p := &s.policy
	p.Scopes, p.Hidden = bounds.Scopes, confine.Existing(s.runner.Hidden...)
	for _, stream := range c.streams() {
		if !s.isolated() || !isTerminal(stream) { // an isolated command gets a terminal of its own
			p.Streams = append(p.Streams, stream.Fd())
		}
	}
	if socket := confine.Existing(os.Getenv("SSH_AUTH_SOCK")); socket != nil {
		p.AgentSocket = socket[0]
	}
	if !s.isolated() && p.Frozen(c.Dir) && s.runner.OnFrozen != nil {
		s.runner.OnFrozen()
	}
	makeFolders(p.MissingFolders(), c)
	if err := s.allowApproved(ctx, c, l, &bounds.Mission.Mission); err != nil {
		return nil, err
	}
	if p.Temp, err = os.MkdirTemp("", "cain-"); err == nil {
		p.Temp, err = realpath.Resolve(p.Temp)
	}
	if err == nil && s.isolated() {
		err = s.prepareIsolation(ctx, c, bounds)
	}
	return p, err
}

// makeFolders creates the folders that a first build would, such as ~/.cache, since the
// confined command cannot. It leaves the rest of the system alone.
func makeFolders(missing []string, c Command) {
	home, _ := os.UserHomeDir()
	own := confine.Existing(home, c.Dir)
	missing = slices.DeleteFunc(missing, func(dir string) bool {
		return !slices.ContainsFunc(own, func(root string) bool { return root != "/" && realpath.Within(dir, root) })
	})
	if len(missing) == 0 {
		return
	}
	assessment := assess.Action(contract.ClassExec, realpath.Resource(c.Dir), &c.line, false)
	if slices.ContainsFunc([]string{contract.EffectWrite, contract.EffectInterpreter, contract.EffectUnknown}, assessment.Has) {
		for _, dir := range missing {
			mkdir := os.Mkdir
			if belongsToProgram(dir, home) {
				mkdir = os.MkdirAll
			}
			_ = mkdir(dir, 0o777) // the command gets the same error, if it needs the folder
		}
	}
}

// cacheOwners are the programs whose folder in the home does not have their name.
var cacheOwners = map[string]string{"m2": "mvn", "nuget": "dotnet", "ivy2": "sbt", "gradle": "java"}

// belongsToProgram reports whether a folder in the home is named after an installed program, as ~/.cargo/registry is.
func belongsToProgram(dir, home string) bool {
	home, _ = realpath.Resolve(home + "/")
	rest, inHome := strings.CutPrefix(dir, home+"/")
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(rest, ".local/share/"), "."), "/")
	_, err := exec.LookPath(cmp.Or(cacheOwners[strings.ToLower(name)], name))
	return inHome && err == nil
}

// close removes unused placeholders and the temporary folder, even if the command left it read-only.
func (s *sandbox) close() {
	if s == nil {
		return
	}
	if s.prepared {
		s.runner.Sandbox.Close()
	}
	s.removePlaceholders()
	if s.policy.Temp == "" || os.RemoveAll(s.policy.Temp) == nil {
		return
	}
	_ = filepath.WalkDir(s.policy.Temp, func(name string, entry os.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(s.policy.Temp)
}
