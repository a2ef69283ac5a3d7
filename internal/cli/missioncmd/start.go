package missioncmd

import (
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
	"github.com/cain42/cain/internal/util/lazy"
)

// Start is the mission step of quickstart. It installs the mission.yaml of the
// working directory, whose real path is dir, and writes it from a preset if there is
// none. yes applies only to an unmodified preset, since any other file may have come
// with the repository. It returns the mission's id, and an agent whose key is available.
func Start(cmd *cobra.Command, a *app.App, dir, preset string, yes bool) (mission, agent string, err error) {
	if stdout := a.Stdout; a.JSON { // the caller prints the one result
		a.Stdout, a.JSON = a.Stderr, false
		defer func() { a.Stdout, a.JSON = stdout, true }()
	}
	s, err := connect(cmd, a)
	if err != nil {
		return "", "", err
	}
	isPreset, err := s.ensureFile(dir, preset)
	if err != nil {
		return "", "", err
	}
	d, err := s.draftHere(dir)
	if err != nil {
		return "", "", err
	}
	i := slices.IndexFunc(d.next.ParticipatingAgents, a.HasKey)
	if i < 0 {
		return "", "", app.Usagef("none of the participating_agents of %s has a key beside the profile", defaultFile)
	}
	if d.show(a); !d.unchanged() {
		err = s.confirmAndSign(d, yes, isPreset)
	}
	if err == nil && d.stopped {
		a.Warnf("the mission is %s, so every call is denied; see 'cainctl mission show %s'", strings.ToLower(string(d.current.Status)), d.next.MissionID)
	}
	return d.next.MissionID, d.next.ParticipatingAgents[i], err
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

func (s *session) ensureFile(dir, preset string) (isPreset bool, err error) {
	o := initOptions{preset: preset, principal: "alice", agent: "agent", rules: max(s.tenant.Rules, 1)}
	if o.id, err = s.usableID(dir); err != nil {
		return false, err
	}
	text, err := o.text(s.app)
	if err != nil {
		return false, err
	}
	info, err := os.Lstat(defaultFile)
	if errors.Is(err, fs.ErrNotExist) {
		s.app.Printf("Writing %s from the preset %s.\n\n", defaultFile, preset)
		return true, os.WriteFile(defaultFile, []byte(text), 0o644)
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(text)) {
		return false, err
	}
	found, err := os.ReadFile(defaultFile)
	return string(found) == text, err
}

// draftHere renews a mission that has expired, and refuses to replace another folder's.
func (s *session) draftHere(dir string) (*draft, error) {
	f, err := load(s.app, defaultFile)
	if err != nil {
		return nil, err
	}
	d, err := s.draft(f, draftOptions{})
	if err == nil && d.next.ExpiresAt <= d.now {
		d, err = s.draft(f, draftOptions{renew: true})
	}
	if err != nil || d.old == nil || d.unchanged() || strings.HasPrefix(f.ID(), folderID(dir)) {
		return d, err
	}
	sharedHere := func(pattern string) bool {
		return strings.HasPrefix(strings.TrimPrefix(pattern, "read:"), "file:"+dir+"/") && slices.Contains(d.old.ResourceScope, pattern)
	}
	if !slices.ContainsFunc(d.next.ResourceScope, sharedHere) {
		return nil, app.Usagef("the cluster has a mission %s already, and it is not for this folder", f.ID()).
			WithHint("give %s a mission_id of its own, such as %s", defaultFile, folderID(dir))
	}
	return d, nil
}

// confirmAndSign asks for confirmation even about a change that narrows, which apply would just sign.
func (s *session) confirmAndSign(d *draft, yes, isPreset bool) error {
	a, principal := s.app, d.next.Principal
	if err := d.installable(); err != nil {
		return err
	}
	switch {
	case !a.HasKey(principal):
		return app.Usagef("the key of the principal, %s, is not beside the profile", principal).
			WithHint("name yourself as the principal in %s, or propose it with 'cainctl mission apply'", defaultFile)
	case !isPreset && !a.Interactive():
		return app.Usagef("%s is not the preset, so it is signed only once someone has seen it", defaultFile).
			WithHint("run this on a terminal; or read the file, run 'cainctl mission apply --yes', and then this again")
	case !isPreset || !yes:
		if err := a.Confirm(fmt.Sprintf("Sign this as %s?", principal)); err != nil {
			return err
		}
	}
	o := applyOptions{yes: true}
	if d.sameContract() {
		return o.amend(s, d)
	}
	return o.install(s, d)
}
