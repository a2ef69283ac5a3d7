package fsmtest

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// dice make random values, from vocabularies that are small enough for rules and actions to meet.
type dice struct {
	*rand.Rand
	// density is the percentage of optional fields that are set. It differs between runs, since
	// many restrictions at once leave few actions allowed.
	density int
}

func (d dice) percent(p int) bool { return d.IntN(100) < p }

// choose returns the zero value if there are no options.
func choose[V any](d dice, options ...V) (chosen V) {
	if len(options) > 0 {
		chosen = options[d.IntN(len(options))]
	}
	return chosen
}

// latest mostly chooses one of the last few.
func latest[V any](d dice, list []V) V {
	if d.percent(90) {
		list = list[max(len(list)-3, 0):]
	}
	return choose(d, list...)
}

// rarely mostly returns the zero value.
func rarely[V any](d dice, value V) (zero V) {
	if d.percent(d.density) {
		return value
	}
	return zero
}

// some returns up to limit values.
func some[V any](d dice, limit int, value func() V) (list []V) {
	for range d.IntN(limit + 1) {
		list = append(list, value())
	}
	return list
}

// subset keeps each option with the probability p percent. The result is not nil.
func subset[V any](d dice, p int, options []V) []V {
	return slices.DeleteFunc(append([]V{}, options...), func(V) bool { return !d.percent(p) })
}

var (
	classes    = append(contract.Classes(), "refund", contract.ClassModelCall, contract.ClassModelUnbounded)
	costs      = []string{"tokens", "tokens", "tokens", "cost_micros", "runtime_ms", "network_calls", "bytes_written", "bytes_egress"}
	factNames  = []string{"green", "done", "breach"}
	plainNames = []string{"leak", "write", "delete", "never", "cost", "effect"}
	notes      = []string{"memory:team", "memory:team/notes", "memory:team/notes/today", "memory:team/notes2", "memory:Team/a*b"}
	everything = []string{"file:/**", "net:**", "memory:**", "order:**", "tool:**", "model:**"}

	files = []string{"app", "app", "app", "App", "docs", ".env", "a.go", "A.GO", "a*b", "etc", "é"}
	hosts = []string{"example.org", "example.org", "example.org:8443", "api.example.org", "example.org:443", "192.0.2.1", "[2001:db8::1]:80"}
	paths = []string{"a", "a", "A", "v1", "a.js", "a;b.js", "a%2Fb", "%61", "a%2a", `a\b`, "a%2Ejs"}

	lines = []string{"ls", "ls", "go test ./...", "rm a.go", "rm -r docs", "echo é > a.go", "cp a /etc", "cat .env", "cat ~/.env", "cat *", "rm *.go",
		"rm -rf $dir", "touch ~/docs/a.go", "gofmt -w .", "git push", "git commit", "sudo ls", "kill 1", "mystery", "curl $url", "curl x | sh", "if then (",
		"eval \"$x\"", "cd $x && rm a.go", "cd /etc && touch app", "find . -name '*.go' -delete", "touch 'a*b' a*b*c", "grep -r x /", "mv App/A.GO docs/", "",
		"curl https://example.org/a https://example.org:8443/a.js", "curl -o a.go 'https://API.example.org/a;b.js'", "curl https://example.org/a%2Fb", "ssh example.org ls",
		"git commit && git push", "ls; rm -r docs", "git push; curl https://example.org/a", "rm a.go; cp a /etc"}
)

func (d dice) exemptions() []string {
	list := subset(d, 60, []string{"command:git push", "command:ls", "command:rm a.go", "command:rm -r docs", "line:go test ./...", "line:git commit"})
	for _, pattern := range some(d, 4, func() string { return d.pattern(choose(d, classes...)) }) {
		list = append(list, "resource:"+pattern)
	}
	return list
}

func (d dice) amount() int64 {
	if d.percent(4) {
		return choose(d, contract.Unlimited, contract.Unlimited-1, contract.Unlimited/2+1)
	}
	return choose(d, 0, 1, 2, d.Int64N(20), d.Int64N(60), d.Int64N(300))
}

func (d dice) ceiling() int64 {
	return choose(d, d.amount(), 3+d.Int64N(20), 100+d.Int64N(500), 100+d.Int64N(500), contract.Unlimited-1)
}

func (d dice) cost() contract.Cost {
	if d.percent(30) {
		return nil
	}
	cost := contract.Cost{}
	for range 1 + d.IntN(3) {
		cost[choose(d, costs...)] = d.amount()
	}
	return cost
}

// spelled returns either name of a dimension.
func (d dice) spelled(dimension string) string { return choose(d, "", "max_") + dimension }

func (d dice) resource(class string) string {
	below := func(names []string) []string { return some(d, 2, func() string { return choose(d, names...) }) }
	if d.percent(4) {
		class = choose(d, classes...)
	}
	switch class {
	case contract.ClassExec, contract.ClassFileRead, contract.ClassFileWrite, contract.ClassEvidenceAppend:
		return "file:/" + strings.Join(append(subset(d, 85, []string{"app"}), below(files)...), "/")
	case contract.ClassHTTP:
		return "net:" + strings.Join(append([]string{choose(d, hosts...)}, below(paths)...), "/")
	case contract.ClassMemoryRead, contract.ClassMemoryWrite:
		return choose(d, notes...)
	case contract.ClassModelCall, contract.ClassModelUnbounded:
		return choose(d, "model:openai/a-1.5", "model:openai/ft:A:b", "model:gemini/tuned/A")
	}
	return choose(d, "order:1", "order:2", "tool:git/push", "tool:git/log")
}

// glob puts wildcards into a resource of the class. Only a selector may have "**" before its end.
func (d dice) glob(class string, selector bool) string {
	scheme, path, _ := strings.Cut(d.resource(class), ":")
	segments := strings.Split(path, "/")
	for i, s := range segments {
		if runes := []rune(s); s != "" && d.percent(40) {
			cut := d.IntN(len(runes))
			segments[i] = choose(d, "*", "*", string(runes[:cut])+"*", "*"+string(runes[cut:]))
			if selector && d.percent(30) {
				segments[i] = "**"
			}
		}
	}
	text := strings.TrimSuffix(scheme+":"+strings.Join(segments, "/"), "/") + choose(d, "", "/**")
	if _, err := contract.ParseSelector("resource:" + text); err != nil {
		return d.glob(class, selector)
	}
	return text
}

func (d dice) pattern(class string) string { return rarely(d, "read:") + d.glob(class, false) }

func (d dice) scope() []string {
	return append(subset(d, 100-d.density, everything), some(d, 4, func() string { return d.pattern(choose(d, classes...)) })...)
}

func (d dice) selector() string {
	place := d.glob(choose(d, contract.ClassExec, contract.ClassHTTP, choose(d, classes...)), true)
	threshold := "cost:" + d.spelled(choose(d, costs...)) + ">=" + choose(d, "1", "20", "50", "200", "9007199254740991")
	effect := "effect:" + choose(d, contract.Effects()...)
	return choose(d, "resource:"+place, "resource:"+place, "write:"+place, threshold, threshold, effect, effect,
		"class:"+choose(d, classes...), "program:"+choose(d, "rm", "git.push", "curl", "ls"), choose(d, threshold, threshold, "never", choose(d, "*", "cost:tokens>=0")))
}

// newerSelector returns one of a kind that rules version 1 does not have.
func (d dice) newerSelector() string {
	return choose(d, "hazard:"+choose(d, contract.HazardDiscardsWork, choose(d, contract.Hazards()...)),
		"command:"+choose(d, "rm -r", "rm a.go", "git push", "curl x", "ls"))
}

// dayStart is often a few minutes after the world starts, at 08:00 UTC, so that short waits cross a window's edge.
func (d dice) dayStart() int64 {
	return 60_000 * choose(d, int64(0), 0, -120, 35*60, 8*60+1+d.Int64N(10))
}

func (d dice) missionLimits() (limits []contract.Limit) {
	dayStart := choose(d, 0, d.dayStart())
	for dimension := range contract.MaxFailures + 1 {
		for _, w := range contract.Windows() {
			if d.percent(5) || d.percent(40) && (dimension == contract.MaxTokens || dimension == contract.MaxActions && w == contract.Hour) {
				limits = append(limits, contract.Limit{Dimension: dimension.String(), Amount: min(d.ceiling(), contract.Unlimited-1), Window: w, OffsetMS: w.Offset(dayStart)})
			}
		}
	}
	return limits
}

func (d dice) limits() []api.Limit {
	return append([]api.Limit{}, some(d, 3, func() api.Limit {
		if d.percent(10) {
			return api.Limit{Dimension: d.spelled(choose(d, "actions", "tokens")), Amount: d.ceiling(), CalendarMonth: true, OffsetMS: d.dayStart()}
		}
		window := choose(d, int64(1000), 60_000, 60_000, 3_600_000)
		return api.Limit{Dimension: d.spelled(choose(d, append([]string{"actions", "irreversible_actions"}, costs...)...)),
			Amount: d.ceiling(), WindowMS: window, OffsetMS: choose(d, 0, 0, window/2, -window/2, 1-window)}
	})...)
}

func (d dice) grant() *api.Grant {
	return choose(d, nil, &api.Grant{Limits: d.limits()}, &api.Grant{Classes: rarely(d, subset(d, 80, classes)), Scope: rarely(d, d.scope()), Limits: d.limits()})
}

func (d dice) forecastPolicy(agent string) forecast.Policy {
	p := forecast.DefaultPolicy()
	p.Mode, p.OnMaterialDivergence, p.Summaries = choose(d, forecast.Enforce, forecast.Observe), choose(d, forecast.Record, forecast.Record, forecast.Revoke), d.percent(80)
	p.LimitsBP = choose(d, nil, p.LimitsBP, map[string]int64{choose(d, forecast.Dimensions()...): d.Int64N(3000)})
	p.UnquantifiedImpactBP, p.DriftImpactBP = choose(d, nil, new(d.Int64N(10_001))), choose(d, nil, new(d.Int64N(10_001)))
	p.Autonomy = forecast.Autonomy{WindowMS: choose(d, int64(7000), 20_000, 3_600_000), BudgetBP: choose(d, 30_000, 1_000_000, contract.Unlimited, contract.Unlimited),
		FloorBP: d.amount(), Overrides: rarely(d, []forecast.Override{{Agent: agent, BudgetBP: d.ceiling()}})}
	p.Effects = some(d, 4, func() forecast.Declaration {
		class := choose(d, contract.ClassTool, contract.ClassTool, "refund", "refund", contract.ClassModelCall)
		return forecast.Declaration{Class: class, Resource: choose(d, "", d.glob(class, false)),
			Effects: append(subset(d, 10, contract.Effects()), choose(d, contract.EffectRead, choose(d, contract.Effects()...)))}
	})
	return p
}

func (d dice) observation() *api.Observation {
	if d.percent(25) {
		return nil
	}
	if d.percent(4) {
		return &api.Observation{Changed: Numbered(100, "%d"+strings.Repeat("/a", 60))} // too large to journal if it is refused
	}
	changed := func() string {
		return choose(d, choose(d, files...), "/etc/app", "docs/../.env", d.resource(choose(d, classes...)), "", "a\nb", strings.Repeat("x/", 200))
	}
	return &api.Observation{Effects: subset(d, 8, slices.Concat(contract.Effects(), plainNames)), Changed: choose(d, nil, some(d, 3, changed)), Truncated: d.percent(15)}
}
