package hookcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/confine"
)

// The results of a check.
const (
	passed  = "ok"
	warning = "warning"
	failed  = "failed"
)

// A finding is the result of one check.
type finding struct {
	Check  string `json:"check"`
	Host   string `json:"host,omitzero"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitzero"`
}

// A doctor is one run of the command.
type doctor struct {
	ctx     context.Context
	app     *app.App
	profile *client.Profile
	// reader is nil unless the cluster answers.
	reader *app.Session
	folder folders.Folder
	// usable says, of each mission that has been checked, whether it admits calls.
	usable   map[string]bool
	findings []finding
}

// Doctor returns the command.
func Doctor(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [HOST...]",
		Short: "Check that the coding agents in this folder really are governed",
		Long: `Check the cluster, this folder's mission and its keys. For each HOST, or for
all that are in use, check the hook's entries and the settings that switch hooks
off, send the installed command one call that must be allowed and one that must
be denied, and show when the host itself last called. Neither call is executed.
Last, try whether 'cainctl run' can make its sandbox here.

Exits with 1 if a check fails. A warning does not change the exit code.`,
		Example:   "  cainctl doctor\n  cainctl doctor codex --json",
		ValidArgs: hostNames(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) > 0 {
				if _, err := chooseHosts(names); err != nil {
					return err
				}
			}
			d := &doctor{ctx: cmd.Context(), app: a, usable: map[string]bool{}}
			if d.checkCluster(); d.profile != nil {
				d.checkFolder()
				d.checkHosts(names)
			}
			d.checkSandbox()
			return d.report()
		},
	}
}

// A subject is what a check is about. Its methods record the result.
type subject struct {
	d           *doctor
	check, host string
}

func (d *doctor) about(check string) subject { return subject{d: d, check: check} }

func (s subject) note(status, cure, format string, args ...any) {
	s.d.findings = append(s.d.findings, finding{s.check, s.host, status, fmt.Sprintf(format, args...), cure})
}

func (s subject) pass(format string, args ...any) { s.note(passed, "", format, args...) }

const runQuickstart = "run 'cainctl quickstart' at the top of the project"

func (d *doctor) checkCluster() {
	cluster := d.about("cluster")
	profile, err := d.app.Profile()
	if err != nil {
		cluster.note(failed, runQuickstart, "%v", err)
		return
	}
	d.profile = profile
	local, cure := isDevProfile(profile.Path()), "see 'cainctl status"+ClusterFlags(d.app)+"'"
	if local {
		cure = runQuickstart
	}
	ctx, cancel := context.WithTimeout(d.ctx, probeTimeout)
	defer cancel()
	if d.reader, err = d.app.Reader(ctx, "auditor", "operator"); err != nil {
		d.reader = nil
		cluster.note(failed, cure, "%s does not answer: %v", profile.Cluster, err)
		return
	}
	cluster.pass("%s answers, at %s", profile.Cluster, profile.Endpoints[0])
	if local {
		d.checkRestart(backgroundCluster{filepath.Dir(profile.Path())})
	}
}

func (d *doctor) checkRestart(b backgroundCluster) {
	restart := d.about("restart")
	if record, err := b.readRecord(); err != nil {
		restart.note(warning, "if you started 'cainnode dev' yourself, end it; then "+runQuickstart, "no hook will restart the cluster after a reboot")
	} else if _, err := exec.LookPath(record.Program); err != nil {
		restart.note(failed, runQuickstart, "a hook could not restart the cluster: %v", err)
	} else {
		restart.pass("if it is down, a hook starts %s", record.Program)
	}
}

func (d *doctor) checkFolder() {
	ctx, cancel := context.WithTimeout(d.ctx, probeTimeout)
	defer cancel()
	var err error
	if d.folder, err = d.app.Folder(ctx); err != nil && d.reader != nil {
		d.about("mission").note(warning, runQuickstart, "%v", err)
	} else if d.folder.Mission != "" {
		d.checkMission(d.folder.Mission)
	}
}

// checkMission reports on each mission once, and returns whether it admits calls.
func (d *doctor) checkMission(id string) bool {
	if usable, checked := d.usable[id]; checked || d.reader == nil {
		return usable
	}
	d.usable[id] = false
	mission, now, flags := d.about("mission"), d.reader.View.Now, ClusterFlags(d.app)
	m, err := d.reader.Mission(d.ctx, id)
	switch {
	case err != nil:
		mission.note(failed, runQuickstart, "%s cannot be read: %v", id, err)
		return false
	case m.Status == api.MissionSuspended:
		mission.note(failed, "run 'cainctl mission resume "+id+flags+"'", "%s is suspended, so every call is denied", id)
	case m.Status == api.MissionExpired:
		mission.note(failed, runQuickstart, "%s ended on %s, so every call is denied", id, app.LocalTime(m.ExpiresAt))
	case m.Status != api.MissionActive:
		mission.note(failed, "delete mission.yaml, and "+runQuickstart, "%s is %s, so every call is denied", id, strings.ToLower(string(m.Status)))
	case app.EndsSoon(d.ctx, d.reader.Client, &m.MissionSummary, now):
		mission.note(warning, runQuickstart+" to renew it", "%s ends in %s, on %s", id, app.RoughDuration(m.ExpiresAt-now), app.LocalTime(m.ExpiresAt))
	case m.ExpiresAt-now > (100 * 365 * 24 * time.Hour).Milliseconds():
		mission.pass("%s is active, and never ends", id)
	default:
		mission.pass("%s is active for another %s", id, app.RoughDuration(m.ExpiresAt-now))
	}
	spent := app.SpentOf(&m.MissionSummary)
	for _, one := range spent {
		d.about("budgets").note(failed, runQuickstart+", which offers more", "%s", one)
	}
	if len(spent) == 0 {
		d.about("budgets").pass("none is spent")
	}
	d.checkPrincipal(m.Principal)
	d.usable[id] = m.Status == api.MissionActive && !slices.ContainsFunc(spent, app.Spent.StopsAll)
	return d.usable[id]
}

// checkPrincipal asks for no passphrase, so it does not load the key.
func (d *doctor) checkPrincipal(name string) {
	keys, path := d.about("keys"), d.profile.KeyPath(name)
	status := warning // on a shared cluster the principal may well be somebody else
	if isDevProfile(d.profile.Path()) {
		status = failed
	}
	if !d.app.HasKey(name) {
		keys.note(status, "put it back at "+path, "the key of %s is missing, so no request can be answered here", name)
	} else if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
		keys.note(failed, "run 'chmod 600' on it", "other users can read %s", path)
	} else {
		keys.pass("the key of %s, who answers requests, is here", name)
	}
}

// checkSandbox only warns, since the hooks work without it.
func (d *doctor) checkSandbox() {
	sandbox, err := d.about("sandbox"), confine.Probe()
	if unavailable, ok := errors.AsType[*confine.Unavailable](err); ok {
		sandbox.note(warning, unavailable.Remedy, "'cainctl run' cannot work here: %s", unavailable.Reason)
	} else if err != nil {
		sandbox.note(warning, "", "'cainctl run' cannot work here: %v", err)
	} else {
		sandbox.pass("'cainctl run' can confine a whole agent here")
	}
}

func (d *doctor) report() error {
	a := d.app
	result := struct {
		OK     bool      `json:"ok"`
		Checks []finding `json:"checks"`
	}{!slices.ContainsFunc(d.findings, func(f finding) bool { return f.Status == failed }), d.findings}
	styles := map[string]app.Style{passed: app.Green, warning: app.Yellow, failed: app.Red}
	err := a.Result(result, func() {
		for _, f := range d.findings {
			a.Printf("%-8s %-17s %s\n", styles[f.Status].Of(f.Status), strings.TrimSpace(f.Host+" "+f.Check), f.Detail)
			if f.Cure != "" {
				a.Printf("%26s %s\n", app.Bold.Of("cure:"), f.Cure)
			}
		}
	})
	if err == nil && !result.OK {
		return app.ExitStatus(app.ExitFailed)
	}
	return err
}
