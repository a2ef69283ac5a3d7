package stakes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/lazy"
)

const pushFlags = "-u,--set-upstream --repo= --all,--branches,--mirror -o,--push-option= -q,--quiet -v,--verbose -n,--dry-run --porcelain --progress --no-progress " +
	"--verify --no-verify --atomic --signed --thin --no-thin -4 -6 -f,--force --force-with-lease --force-if-includes -d,--delete --no-follow-tags"

var pushOrder = []forecast.Push{"", forecast.PushBranch, forecast.PushDefaultBranch, forecast.PushUnknownRemote}

func (m *measurement) measurePush(c gitCall) {
	a, err := parseArguments(m.withCurrentBranch(c), pushFlags)
	if err != nil || !c.measurable || strings.Contains(strings.Join(a.operands, ""), argv.Wildcard) {
		m.pushUnmeasured = true
		return
	}
	heads := []head{{}}
	if len(a.operands) < 2 || slices.ContainsFunc(a.operands[1:], func(spec string) bool { return oneOf(strings.TrimPrefix(spec, "+"), "HEAD @") }) {
		heads, err = m.heads(c)
	}
	for _, h := range heads {
		push, pushErr := m.ratePush(a, h.branch)
		m.push, err = worse(m.push, push), cmp.Or(err, pushErr)
	}
	m.pushUnmeasured = m.pushUnmeasured || err != nil
}

var pushOfCurrentBranch = lazy.Regexp(`^git push [\w ./-]+ "?\$\(git (branch --show-current|rev-parse --abbrev-ref HEAD|symbolic-ref --short HEAD)\)"?( 2>&1)?$`)

// withCurrentBranch returns the arguments of a push, with HEAD for a last one that prints the current branch.
func (m *measurement) withCurrentBranch(c gitCall) []string {
	call := m.Calls[c.index]
	if len(c.args) < 2 || call.End > len(m.line) || !pushOfCurrentBranch().MatchString(strings.TrimRight(m.line[call.Start:call.End], "; ")) {
		return c.args
	}
	return append(slices.Clone(c.args[:len(c.args)-1]), "HEAD")
}

func worse(a, b forecast.Push) forecast.Push {
	return pushOrder[max(slices.Index(pushOrder, a), slices.Index(pushOrder, b))]
}

// ratePush says where a push goes when branch is the current one.
func (m *measurement) ratePush(a arguments, branch string) (forecast.Push, error) {
	settings, configErr := m.repo.config()
	refs, refsErr := m.repo.refs()
	if err := cmp.Or(configErr, refsErr); err != nil {
		return "", err
	}
	remote := cmp.Or(a.value("--repo"), settings.get("branch."+branch+".pushremote", "remote.pushdefault", "branch."+branch+".remote"), "origin")
	var refspecs []string
	if len(a.operands) > 0 {
		remote, refspecs = a.operands[0], a.operands[1:]
	}
	configured, mode := settings["remote."+remote+".push"], settings.get("push.default")
	switch {
	case settings["remote."+remote+".url"] == nil, m.remotesChanged:
		return forecast.PushUnknownRemote, nil
	case a.has("--all"), settings.isTrue("remote." + remote + ".mirror"), len(refspecs) == 0 && configured == nil && mode == "matching":
		return forecast.PushDefaultBranch, nil
	case settings.isTrue("push.followtags"):
		return "", errUnmeasured
	case len(refspecs) == 0 && configured != nil:
		refspecs, configured = configured, nil
	case len(refspecs) == 0:
		refspecs = []string{branch}
	}
	defaults := []string{"main", "master"}
	if name, ok := strings.CutPrefix(refs["refs/remotes/"+remote+"/HEAD"].symbolic, "refs/remotes/"+remote+"/"); ok {
		defaults = []string{name}
	}
	rating := forecast.PushBranch
	for _, refspec := range refspecs {
		source, target, explicit := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		if _, isTag := refs["refs/tags/"+source]; isTag || slices.Contains(m.tags, source) || source == "tag" || !explicit && configured != nil {
			return "", errUnmeasured
		}
		if !explicit {
			if source == "HEAD" || source == "@" {
				source = branch
			}
			source = branchName(source)
			target = cmp.Or(refs["refs/heads/"+source].symbolic, source)
			if mode == "upstream" || mode == "tracking" {
				// Where a branch that the line makes gets its upstream is not followed.
				_, exists := refs["refs/heads/"+source]
				if !exists || slices.Contains(m.touched, "refs/heads/"+source) {
					return "", errUnmeasured
				}
				if slices.Contains(defaults, branchName(settings.get("branch."+source+".merge"))) {
					rating = forecast.PushDefaultBranch
				}
			}
		}
		switch target = branchName(target); {
		case explicit && target == "", target == "HEAD", strings.Contains(target, "*"),
			slices.ContainsFunc(defaults, func(name string) bool { return strings.EqualFold(name, target) }):
			rating = forecast.PushDefaultBranch
		case target == "", strings.HasPrefix(target, "refs/"), strings.HasPrefix(target, "tags/"), strings.ContainsAny(target, "@~^"):
			return "", errUnmeasured
		}
	}
	return rating, nil
}

func branchName(ref string) string {
	if name, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return name
	}
	return strings.TrimPrefix(ref, "heads/")
}
