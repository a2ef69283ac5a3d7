package sessions

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/util/realpath"
)

// withheld says, for each file of a session whose contents must not be shown, why. That includes a file
// that has had the same contents as such a one, as after a copy or a rename. It fails if ctx ends first.
func withheld(ctx context.Context, cluster *client.Client, s *Session) (map[*File]string, error) {
	rules, err := rulesOf(ctx, cluster, s)
	if err != nil {
		return nil, err
	}
	var files []*File
	var versions []*restore.Version
	for _, c := range s.calls {
		for _, f := range c.Files {
			files, versions = append(files, f), append(versions, f.before, f.after)
		}
	}
	reasons, digests := map[*File]string{}, map[string]bool{}
	hasDigest := func(v *restore.Version) bool { return v != nil && digests[v.Digest] }
	withhold := func(f *File, reason string) {
		reasons[f] = reason
		for _, v := range []*restore.Version{f.before, f.after} {
			if v != nil && v.Size > 0 && v.Digest != "" {
				digests[v.Digest] = true
			}
		}
	}
	for _, f := range files {
		if reason := rules.reason(ctx, f.absolute); reason != "" {
			withhold(f, reason)
		}
	}
	for name, v := range restore.Copies(versions) {
		digests[v.Digest] = digests[v.Digest] || rules.reason(ctx, name) != ""
	}
	// Going backwards finds the earlier edits of a file that was given a secret's name later.
	for range 2 {
		for _, f := range files {
			if reasons[f] == "" && (hasDigest(f.before) || hasDigest(f.after)) {
				withhold(f, "it has had the contents of a secret or prohibited file")
			}
		}
		slices.Reverse(files)
	}
	return reasons, ctx.Err()
}

// fileRules say which names are those of secret or prohibited files.
type fileRules struct {
	prohibited []contract.Selector
	reasons    map[string]string
}

func rulesOf(ctx context.Context, cluster *client.Client, s *Session) (*fileRules, error) {
	type version struct {
		mission string
		seq     int64
	}
	rules, seen := &fileRules{reasons: map[string]string{}}, map[version]bool{}
	for _, c := range s.calls {
		if v := (version{c.Mission, c.version}); c.recorded && !seen[v] {
			selectors, err := prohibitedFiles(ctx, cluster, v.mission, v.seq)
			if err != nil {
				return nil, err
			}
			rules.prohibited, seen[v] = append(rules.prohibited, selectors...), true
		}
	}
	return rules, nil
}

// reason returns "" for a file that may be shown.
func (r *fileRules) reason(ctx context.Context, name string) string {
	reason, known := r.reasons[name]
	switch resource, err := contract.ParseResource(realpath.Resource(name)); {
	case known:
	case err != nil || ctx.Err() != nil:
		reason = "its name cannot be checked against the mission"
	case slices.ContainsFunc(r.prohibited, func(s contract.Selector) bool { return s.Names(resource) }):
		reason = "the mission prohibits this file"
	case isSecret(name):
		reason = "it may hold secrets"
	}
	r.reasons[name] = reason
	return reason
}

// prohibitedFiles returns the prohibitions on files of a mission's latest version, and of the version seq.
func prohibitedFiles(ctx context.Context, cluster *client.Client, mission string, seq int64) ([]contract.Selector, error) {
	view, err := cluster.Mission(ctx, mission)
	if err != nil {
		return nil, err
	}
	prohibitions := view.Mission.ProhibitedOutcomes
	if view.Seq != seq {
		earlier, err := contractAt(ctx, cluster, mission, seq)
		if err != nil {
			return nil, err
		}
		prohibitions = append(prohibitions, earlier.ProhibitedOutcomes...)
	}
	var selectors []contract.Selector
	for _, p := range prohibitions {
		if s, err := contract.ParseSelector(p.ID); err == nil && (s.Kind == contract.SelectResource || s.Kind == contract.SelectWrite) {
			selectors = append(selectors, s)
		}
	}
	return selectors, nil
}

func contractAt(ctx context.Context, cluster *client.Client, mission string, seq int64) (m contract.Mission, err error) {
	for v, err := range cluster.Versions(ctx, mission) {
		if err != nil {
			return m, err
		}
		if v.Seq == seq {
			certificate, err := cluster.Record(ctx, v.Index)
			if err != nil {
				return m, err
			}
			_, args := commandOf[api.InstallArgs](&certificate.Record)
			err = json.Unmarshal(args.Mission.Body, &m)
			return m, err
		}
	}
	return m, &client.Error{Code: api.CodeNotFound, Message: "the mission's version was not found"}
}

// isSecret asks the assessor whether printing a file would reveal a secret.
func isSecret(name string) bool {
	a := assess.Action(contract.ClassExec, "file:/nonexistent", new("cat '"+strings.ReplaceAll(name, "'", `'\''`)+"'"), false)
	return a.Opaque || a.Hazard(contract.HazardRevealsSecret) != nil
}

// masked replaces the credentials in a text, and keeps its line numbers.
func masked(text string) []byte {
	var out []byte
	end := 0
	for _, span := range mask.Find(text) {
		out = append(append(out, text[end:span.Start]...), "[masked]"...)
		out = append(out, strings.Repeat("\n[masked]", strings.Count(text[span.Start:span.End], "\n"))...)
		end = span.End
	}
	return append(out, text[end:]...)
}
