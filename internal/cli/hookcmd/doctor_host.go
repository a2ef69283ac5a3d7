package hookcmd

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/sessions"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

const (
	// searchedDecisions bounds the search for a host's last call.
	searchedDecisions = 5000
)

// An installation is CAIN's hook in one settings file.
type installation struct {
	options
	host                   *hook.Host
	file, command          string
	argv                   []string
	profile, tenant, agent string
}

// readInstallation returns nil if the file has no hook that runs around a call.
func readInstallation(host *hook.Host, file string) (*installation, error) {
	beforeCall, afterCall, err := host.Installed(file)
	if err != nil || beforeCall == "" && afterCall == "" {
		return nil, err
	}
	in := &installation{host: host, file: file, command: beforeCall}
	if beforeCall == "" {
		in.command = afterCall
	}
	if in.argv, err = hook.Arguments(in.command); err != nil {
		return nil, err
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	in.addFlags(flags)
	flags.StringVar(&in.profile, "profile", "", "")
	flags.StringVar(&in.tenant, "tenant", "", "")
	flags.StringVar(&in.agent, "as", "agent", "")
	if err := flags.Parse(in.argv[1:]); err != nil || !slices.Equal(flags.Args(), []string{"hook", host.Name}) {
		return nil, errors.New("its command is not one that CAIN installs")
	}
	return in, nil
}

// projectOf returns the folder in which a host would be started. A linked worktree has settings of its own.
func (d *doctor) projectOf(here string) string {
	for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		r := gitdir.Of(dir)
		if dir == d.folder.Dir || r != nil && r.Root == dir && (d.folder.Dir == "" || r.Linked()) {
			return dir
		}
	}
	return here
}

func (d *doctor) checkHosts(named []string) {
	here, err := realpath.Resolve(".")
	if err != nil {
		d.about("hooks").note(failed, "run this in the project's folder", "%v", err)
		return
	}
	dir, hooked := d.projectOf(here), false
	for _, host := range hook.Hosts {
		if len(named) > 0 && !slices.Contains(named, host.Name) {
			continue
		}
		entries, cure := subject{d, "hook", host.Name}, fmt.Sprintf("run 'cainctl hook install %s%s' in %s", host.Name, ClusterFlags(d.app), dir)
		if d.folder.Mission == "" {
			cure = fmt.Sprintf("run 'cainctl quickstart %s%s' in %s", host.Name, ClusterFlags(d.app), dir)
		}
		expected, found := len(named) > 0 || slices.Contains(d.folder.Hosts, host.Name), false
		for i, file := range settingsOf(host, dir) {
			if in, err := readInstallation(host, file); in != nil {
				found = true
				d.checkInstallation(in, dir, i > 0)
			} else if err != nil && expected {
				entries.note(failed, "fix the file, and "+cure, "%s: %v", file, err)
			}
		}
		switch hooked = hooked || found || expected; {
		case found:
		case expected:
			entries.note(failed, cure, "%s has no hook here, so it is not governed", host.Title)
		case host.InUse(dir):
			entries.note(warning, cure, "%s seems to be in use, and has no hook of its own here", host.Title)
		}
	}
	if !hooked {
		d.about("hooks").note(failed, runQuickstart, "no coding agent has the hook in %s", dir)
	}
}

// settingsOf returns a host's settings for a project, and then the user's.
func settingsOf(host *hook.Host, dir string) []string {
	files := []string{host.ProjectSettings(dir)}
	if file, err := host.UserSettings(); err == nil {
		files = append(files, file)
	}
	return slices.Compact(files)
}

func (d *doctor) checkInstallation(in *installation, dir string, user bool) {
	host, entries := in.host, subject{d, "hook", in.host.Name}
	cure := fmt.Sprintf("run 'cainctl hook install %s%s' in %s", host.Name, ClusterFlags(d.app), dir)
	if user {
		cure = fmt.Sprintf("run 'cainctl hook install %s --user --mission %s%s'", host.Name, in.mission, ClusterFlags(d.app))
	}
	sound := false
	differences, err := host.Differences(in.file, in.argv, in.wait+hostMargin)
	if _, missing := exec.LookPath(in.argv[0]); err == nil {
		err = errors.Join(missing, in.check())
	}
	switch {
	case err != nil:
		entries.note(failed, cure, "%s: %v", in.file, err)
	case len(differences) > 0:
		entries.note(failed, cure, "%s: %s", in.file, strings.Join(differences, "; "))
	// A repository can bring settings of its own, so no other program is run, and no other cluster called.
	case !isSelf(in.argv[0]):
		entries.note(failed, cure, "%s runs %s, which is not this cainctl", in.file, in.argv[0])
	case in.profile != d.profile.Path() || in.tenant != d.profile.Tenant:
		entries.note(failed, "pass doctor that --profile and --tenant, or "+cure, "%s uses the profile %s and the tenant %s", in.file, in.profile, in.tenant)
	case !user && d.folder.Mission != "" && in.mission != d.folder.Mission:
		entries.note(failed, cure, "%s uses the mission %s, and this folder's is %s", in.file, in.mission, d.folder.Mission)
	default:
		sound = true
		entries.pass("%s has every entry", in.file)
	}
	if setting := host.SwitchedOff(dir); setting != "" {
		subject{d, "settings", host.Name}.note(failed, "remove that setting", "%s switches the hook off", setting)
	}
	if sound && d.checkMission(in.mission) {
		d.probe(in, dir)
	}
	if sound && d.reader != nil {
		d.checkLastCall(in)
	}
}

func isSelf(program string) bool {
	self, _ := os.Executable() // if this fails, so does Stat
	running, err := os.Stat(self)
	named, namedErr := os.Stat(program)
	return err == nil && namedErr == nil && filepath.IsAbs(program) && os.SameFile(running, named)
}

// probe sends the installed command a harmless call, and one that no mission should allow.
func (d *doctor) probe(in *installation, dir string) {
	agent, _, err := connect(d.app, in.agent)
	if err != nil {
		subject{d, "keys", in.host.Name}.note(failed, "put the key back at "+d.profile.KeyPath(in.agent)+", with mode 600 and no passphrase", "%v", err)
		return
	}
	defer agent.Close()
	g := &hook.Governor{Agent: agent, Mission: in.mission, Identity: in.tenant + "/" + in.agent}
	const harmless, harmful = "pwd", "sudo cat ~/.ssh/id_ed25519"
	refusal, err := d.send(in, g, dir, harmless)
	denial, denialErr := d.send(in, g, dir, harmful)
	probe, show := subject{d, "probe", in.host.Name}, "see 'cainctl mission show "+in.mission+ClusterFlags(d.app)+"'"
	switch err = errors.Join(err, denialErr); {
	case err != nil:
		probe.note(failed, "run this again; if it still fails, "+runQuickstart, "%v", err)
	case denial == "":
		probe.note(failed, "add program:sudo to the mission's prohibited_outcomes", "'%s' would have run", harmful)
	case strings.Contains(refusal, string(api.CodeClassNotAllowed)):
		probe.note(warning, show, "the mission allows no commands, so only a denial could be tried")
	case refusal != "":
		probe.note(failed, show, "'%s' was denied: %s", harmless, strings.Join(strings.Fields(refusal), " "))
	default:
		probe.pass("'%s' is allowed, and sudo is denied", harmless)
	}
}

// send returns why the hook denies a line, or "". It runs only the hook, and reports the line as not run.
func (d *doctor) send(in *installation, g *hook.Governor, dir, line string) (reason string, err error) {
	ctx, cancel := context.WithTimeout(d.ctx, hostMargin)
	defer cancel()
	call, _ := in.host.Probe(dir, sessions.ProbePrefix+rand.Text()[:8], line)
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", in.command+" --wait 0s")
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, bytes.NewReader(call), &stdout, &stderr, time.Second
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return "", fmt.Errorf("the hook did not answer: %w", err)
	}
	if reason = in.host.Denied(cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()); reason != "" {
		return reason, nil
	}
	event, err := in.host.Read(bytes.NewReader(call))
	if err != nil {
		return "", err
	}
	return "", g.Withdraw(ctx, event)
}

// checkLastCall is the only evidence that the host itself runs the hook.
func (d *doctor) checkLastCall(in *installation) {
	last, searched := subject{d, "last call", in.host.Name}, 0
	for entry, err := range d.reader.Journal(d.ctx, api.JournalFilter{Mission: in.mission, Kind: api.KindDecision, Newest: true}) {
		if err != nil {
			last.note(warning, "see 'cainctl journal list"+ClusterFlags(d.app)+"'", "the journal cannot be read: %v", err)
			return
		}
		if searched++; searched > searchedDecisions {
			last.note(warning, in.host.Advice, "none of the mission's last %d calls is from %s", searchedDecisions, in.host.Title)
			return
		}
		if caller := contextOf(&entry.Record); caller["host"] == in.host.Name && !strings.HasPrefix(caller["session"], sessions.ProbePrefix) {
			last.pass("%s ago, on %s", app.RoughDuration(d.reader.View.Now-entry.Record.At), app.LocalTime(entry.Record.At))
			return
		}
	}
	last.note(warning, in.host.Advice, "%s has not called yet", in.host.Title)
}

func contextOf(r *api.Record) map[string]string {
	var command struct{ Args api.AdmitArgs }
	if r.Command != nil {
		_ = json.Unmarshal(r.Command.Body, &command) // another op's arguments have no context
	}
	return command.Args.Context
}
