package missioncmd

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/util/lazy"
)

// Started is the result of Start.
type Started struct {
	// Agent is one of the mission's, whose key is available.
	Mission, Agent string
	// Spent lists the budgets and limits of which nothing is left.
	Spent []app.Spent
}

// A start is one run of Start.
type start struct {
	*session
	folder folders.Folder
	// signed says that the draft has only rules that are in force already.
	yes, isPreset, signed bool
}

// Start is the mission step of quickstart. It installs the mission.yaml of the
// working directory, whose real path is dir, and writes it from a preset if there is
// none. yes applies only to an unmodified preset and to a renewal, since any other file may
// have come with the repository.
func Start(cmd *cobra.Command, a *app.App, dir, preset string, yes bool) (started Started, err error) {
	if stdout := a.Stdout; a.JSON { // the caller prints the one result
		a.Stdout, a.JSON = a.Stderr, false
		defer func() { a.Stdout, a.JSON = stdout, true }()
	}
	s := start{yes: yes}
	if s.session, err = connect(cmd, a); err != nil {
		return started, err
	}
	if s.folder, err = folders.Get(dir); err != nil {
		return started, err
	}
	if err := s.ensureFile(preset); err != nil {
		return started, err
	}
	d, err := s.draftHere()
	if err != nil {
		return started, err
	}
	i := slices.IndexFunc(d.next.ParticipatingAgents, a.HasKey)
	if i < 0 {
		return started, app.Usagef("none of the participating_agents of %s has a key beside the profile", defaultFile)
	}
	started = Started{Mission: d.next.MissionID, Agent: d.next.ParticipatingAgents[i]}
	if d.unchanged() {
		a.Printf("No changes: the mission %s is at version %d, and ends %s.\n", started.Mission, d.current.Seq, describeExpiry(d.next.ExpiresAt, d.now))
	} else if err := s.confirmAndSign(d); err != nil {
		return started, err
	}
	if d.stopped {
		a.Warnf("the mission is %s, so every call is denied; see 'cainctl mission show %s'", strings.ToLower(string(d.current.Status)), started.Mission)
	}
	if started.Spent, err = s.offerMore(started.Mission, defaultFile, !yes); err != nil {
		return started, err
	}
	return started, folders.Update(dir, func(f *folders.Folder) {
		f.Cluster, f.Tenant, f.Mission, f.Signed = s.client.Cluster(), s.tenant.Name, started.Mission, folders.Digest(dir)
	})
}

var notInName = lazy.Regexp(`[^a-z0-9]+`)

// folderID names a mission after its folder, with a hash to distinguish folders of the same name.
func folderID(dir string) string {
	name := notInName().ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-")
	sum := sha256.Sum256([]byte(dir))
	return strings.TrimLeft(fmt.Sprintf("%.40s-%x", strings.Trim(name, "-"), sum[:3]), "-")
}

// usableID skips the folder's missions that have ended permanently.
func (s *session) usableID(dir string) (string, error) {
	for id, n := folderID(dir), 2; ; id, n = fmt.Sprintf("%s-%d", folderID(dir), n), n+1 {
		m, err := s.current(id)
		if err != nil || m == nil || m.Status != api.MissionCancelled && m.Status != api.MissionCompleted {
			return id, err
		}
	}
}

// principal keeps that of an existing mission, which no version can change. A new one is the user's own.
func (s *session) principal(id string) (string, error) {
	current, err := s.current(id)
	if err != nil {
		return "", err
	} else if current != nil {
		return current.Principal, nil
	}
	humans, err := s.namesWithRole(api.RoleHuman)
	if err != nil {
		return "", err
	}
	name, _ := s.app.OnlyAvailable("a person", humans) // otherwise the user edits the file
	return cmp.Or(name, samplePrincipal), nil
}

func (s *start) ensureFile(preset string) (err error) {
	o := initOptions{preset: preset, agent: "agent", rules: max(s.tenant.Rules, 1)}
	if o.id, err = s.usableID(s.folder.Dir); err != nil {
		return err
	}
	if o.principal, err = s.principal(o.id); err != nil {
		return err
	}
	text, err := o.text(s.app)
	if err != nil {
		return err
	}
	info, err := os.Lstat(defaultFile)
	if errors.Is(err, fs.ErrNotExist) {
		s.app.Printf("Writing %s from the preset %s.\n\n", defaultFile, preset)
		if err := os.WriteFile(defaultFile, []byte(text), 0o644); err != nil {
			return err
		}
		s.isPreset, s.folder.Signed = true, ""
		return folders.Update(s.folder.Dir, func(f *folders.Folder) { f.Wrote, f.Signed = folders.Digest(f.Dir), "" })
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(text)) {
		return err
	}
	found, err := os.ReadFile(defaultFile)
	s.isPreset = string(found) == text
	return err
}

// draftHere renews a mission that has expired or soon will, and refuses to replace another folder's.
func (s *start) draftHere() (*draft, error) {
	f, err := load(s.app, defaultFile)
	if err != nil {
		return nil, err
	}
	d, err := s.draft(f, draftOptions{})
	if err != nil || d.old == nil {
		return d, err
	}
	due := d.old.ExpiresAt <= d.now || app.EndsSoon(s.ctx, s.client, &d.current.MissionSummary, d.now)
	sameFile := s.folder.Cluster == s.client.Cluster() && s.folder.Mission == f.ID() && s.folder.Signed == folders.Digest(s.folder.Dir)
	if !sameFile {
		if err := s.checkIsHere(d); err != nil {
			return nil, err
		}
	}
	if s.signed = sameFile || d.unchanged(); !s.signed {
		if due {
			return s.draft(f, draftOptions{renew: true})
		}
		return d, nil
	}
	// The file says nothing new, so the cluster's version is the later one.
	if !d.unchanged() && len(d.change.Widened)+len(d.change.Narrowed) > 0 {
		s.app.Notef("The mission differs from %s, which has not been edited, so it keeps its rules; see 'cainctl mission diff'.\n", defaultFile)
	}
	m := *d.old
	if due {
		m.ExpiresAt = max(m.ExpiresAt, f.Mission(d.now, nil).ExpiresAt)
	}
	if d, err = s.draftOnHead(d.current, m); err != nil || !due || !d.unchanged() {
		return d, err
	}
	if m.ExpiresAt <= d.now {
		return nil, d.installable()
	}
	s.app.Warnf("the mission ends soon; to renew it, set a later date in %s", defaultFile)
	return d, nil
}

// checkIsHere refuses a file that names the mission of another folder. Such a file may
// even repeat that contract word for word, to have this folder's agent run under it.
func (s *start) checkIsHere(d *draft) error {
	dir, id := s.folder.Dir, d.next.MissionID
	sharedHere := func(pattern string) bool {
		return strings.HasPrefix(strings.TrimPrefix(pattern, "read:"), "file:"+dir+"/") && slices.Contains(d.old.ResourceScope, pattern)
	}
	if strings.HasPrefix(id, folderID(dir)) || slices.ContainsFunc(d.next.ResourceScope, sharedHere) {
		return nil
	}
	if d.unchanged() && !slices.ContainsFunc(d.old.ResourceScope, func(pattern string) bool { return strings.HasPrefix(pattern, "file:") }) {
		return nil // it can change no folder
	}
	return app.Usagef("the cluster has a mission %s already, and it is not for this folder", id).
		WithHint("give %s a mission_id of its own, such as %s; or, if you mean it, run 'cainctl hook install --mission %s'", defaultFile, folderID(dir), id)
}

// show prints a summary of a new mission, and the changes of a later version. A file that
// is not the preset could hide something in what a summary leaves out, so it is then shown whole too.
func (s *start) show(d *draft) {
	if d.old != nil {
		d.show(s.app)
		return
	}
	brief := summarize(&d.next, s.folder.Dir)
	if len(d.effects) > 0 || !s.isPreset && (brief.partial || d.file.Steps != nil) {
		d.show(s.app)
	}
	brief.print(s.app, d.now)
}

// confirmAndSign asks for confirmation even about a change that narrows, which apply would just sign.
func (s *start) confirmAndSign(d *draft) error {
	a, principal := s.app, d.next.Principal
	s.show(d)
	if err := d.installable(); err != nil {
		return err
	}
	known := s.isPreset || s.signed
	switch {
	case !a.HasKey(principal):
		return app.Usagef("the key of the principal, %s, is not beside the profile", principal).
			WithHint("name yourself as the principal in %s, or propose it with 'cainctl mission apply'", defaultFile)
	case !known && !a.Interactive():
		return app.Usagef("%s is not the preset, so it is signed only once someone has seen it", defaultFile).
			WithHint("run this on a terminal; or read the file, run 'cainctl mission apply --yes', and then this again")
	case !known || !s.yes:
		whole := func() { printNewContract(a, &d.next, d.now) }
		if err := a.ConfirmOrShow(fmt.Sprintf("Sign this as %s?", principal), "the whole contract", whole); err != nil {
			return err
		}
	}
	o := applyOptions{yes: true}
	if d.sameContract() {
		return o.amend(s.session, d)
	}
	return o.install(s.session, d)
}
