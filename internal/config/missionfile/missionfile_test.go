package missionfile

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

const (
	now  = 1_800_000_000_123
	hour = 3600_000
	head = "mission_id: m\nprincipal: alice\n"
)

func loadIn(t *testing.T, dir, text string) (*File, error) {
	t.Helper()
	path := filepath.Join(dir, "m.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, "")
}

func mustLoad(t *testing.T, dir, text string) *File {
	t.Helper()
	f, err := loadIn(t, dir, text)
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return f
}

func TestSpellingsGiveOneContract(t *testing.T) {
	const clean = head + `objective: Réparer le café
participating_agents: [a, b]
resource_scope: [./src/**, "net:example.com/**"]
prohibited_outcomes: [effect:delete]
required_approvals: [cost:cost>=$50]
budget: {max_cost: $5.00, max_runtime: 1h30m, max_tokens: 2M}
expires: 2030-01-31
`
	dir := t.TempDir()
	want := mustLoad(t, dir, clean).Mission(now, nil)
	if want.Budget[contract.MaxCostMicros] != 5e6 || want.RequiredApprovals[0] != (contract.RequiredApproval{Approver: "alice", When: "cost:cost_micros>=50000000"}) {
		t.Fatalf("read %+v", want)
	}
	for _, edit := range [][2]string{
		{"\n", "\r\n"}, {"mission_id", "\ufeff# note\n---\nmission_id"}, {"é", "e\u0301"}, {"[a, b]", "[b, &x a, *x]"}, {" le ", "\u00a0le "},
		{"[a, b]", "\n- a # first\n- 'b'"}, {"./src", "src"}, {"./src", "file:./lib/..//src"}, {"example", "Example"},
		{"[effect:delete]", "{id: effect:delete, severity: high}"}, {"cost:cost>=$50", "{approver: alice, when: cost:cost_micros>=50000000}"},
		{"max_cost: $5.00", `max_cost_micros: "5000000"`}, {"max_runtime: 1h30m", "max_runtime_ms: 90 min"}, {"2M", "'2,000,000'"},
		{"2030-01-31", "31 January 2030"}, {"2030-01-31", "2030-01-31T01:00:00+01:00"}, {"expires: 2030-01-31", "expires_at: 1896048000000"},
	} {
		got := mustLoad(t, dir, strings.ReplaceAll(clean, edit[0], edit[1])).Mission(now, nil)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q:\n%s", edit[1], diff)
		}
	}
}

func TestJSONKeepsItsDigest(t *testing.T) {
	dir := t.TempDir()
	want := mustLoad(t, dir, head).Mission(now, nil)
	want.Objective, want.ExpiresAt = " cafe\u0301\n", 5
	want.ResourceScope = []string{"file:" + dir + "/link/**"}
	if err := os.Symlink("elsewhere", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	text, _ := json.MarshalIndent(want, "", "\t")
	f := mustLoad(t, dir, "\ufeff"+string(text))
	if diff := cmp.Diff(want, f.Mission(now+hour, nil)); diff != "" || len(f.Warnings) != 2 {
		t.Error(diff, f.Warnings)
	}
}

func TestDefaultsAllowNothingAndAreFinite(t *testing.T) {
	f := mustLoad(t, t.TempDir(), head)
	m := f.Mission(now, nil)
	if slices.Contains(m.Budget[:], contract.Unlimited) || m.ExpiresAt > now+8*hour || len(f.Warnings) != 3 ||
		len(m.ResourceScope)+len(m.ParticipatingAgents)+len(m.AllowedActionClasses) > 0 {
		t.Errorf("read %+v with the warnings %v", m, f.Warnings)
	}
}

func TestEveryErrorIsReportedWithItsLine(t *testing.T) {
	lines := [][2]string{
		{"mission_id: My Mission", "is not a name"},
		{"principal: alice"},
		{"requiredApprovals: []", `did you mean "required_approvals"?`},
		{"prohibited_outcomes:"},
		{"  - effect:delte", `did you mean "delete"?`},
		{"  - efect:delete", `did you mean "effect:delete"?`},
		{"  - program:git push", `did you mean "program:git.push"?`},
		{"  - {id: done, severity: hihg}", `did you mean "HIGH"?`},
		{"  - {id: done, severity: LOW}", "both HIGH and LOW"},
		{"  - cost:token>=5", `did you mean "tokens"?`},
		{"  - write:$HOME/.ssh/**", "not expanded"},
		{"  - write:./keys/", "ends in a slash"},
		{"  - \"program:rm\\u200b\"", "invisible"},
		{"success_criteria: [done]", "both a success criterion and a prohibited outcome"},
		{"resource_scope:"},
		{"  - api.example.com/**", "file or a host"},
		{"  - https://example.com", "net:host"},
		{"  - ./**/x", "misplaced wildcard"},
		{"  - ./*/../x", "after a wildcard"},
		{"budget:"},
		{"  max_actions: .nan", "not a whole number"},
		{"  max_cost: 5", "dollars"},
		{"  max_cost_micros_: 1", `did you mean "max_cost_micros"?`},
		{"  max_runtime_ms: 1"},
		{"  max_runtime: 1h", "means the same as max_runtime_ms"},
		{"expires: 01/02/2027", "ambiguous"},
		{"plan:"},
		{"  - {id: build, class: exec, after: biuld}", `did you mean "build"?`},
		{"  - {id: loop, class: exec, after: loop}", "can never run"},
		{"  - {id: loop, class: exec}", "already the step"},
		{"  - {id: x}", "class is missing"},
	}
	text := ""
	for _, line := range lines {
		text += line[0] + "\n"
	}
	_, err := loadIn(t, t.TempDir(), text)
	problems, _ := errors.AsType[yamlfile.Problems](err)
	got := map[int]string{}
	for _, p := range problems {
		got[p.Line-1] += p.Message
	}
	for i, line := range lines {
		if !strings.Contains(got[i], line[1]) || line[1] == "" && got[i] != "" {
			t.Errorf("%s: got %q, want %q", line[0], got[i], line[1])
		}
	}
}

func TestWarnings(t *testing.T) {
	const base = head + "participating_agents: a\nresource_scope: ./**\nallowed_action_classes: "
	for text, want := range map[string]string{
		"exec\nbudget: {max_runtime: 1h, max_tokens: unlimited}":                           "",
		"exec\nbudget: {max_tokens: 1M}":                                                   "max_tokens: nothing meters",
		"file.read\nbudget: {max_runtime: 1h}":                                             "max_runtime: nothing meters",
		"exec\nbudget: {max_cost: $5}\nplan: [{id: s, class: exec, min_cost: {cost: $1}}]": "",
		"exec\nobjective: Fix bug #12":                                                     "starts a comment",
		"file.raed":                                                                        `did you mean "file.read"?`,
		"exec\nprohibited_outcomes: sudo":                                                  `did you mean "program:sudo"?`,
		"exec\nrequired_approvals: class:exce":                                             `did you mean "exec"?`,
		"exec\nprohibited_outcomes: publishes":                                             `did you mean "hazard:publishes"?`,
		"exec\nprohibited_outcomes: resource:fiel:x":                                       `did you mean "file"?`,
		"http\nprohibited_outcomes: program:rm":                                            "exec is not allowed",
		"exec\nrequired_approvals: class:http":                                             "the class is not allowed",
		"exec\nrequired_approvals: cost:cost>=$5":                                          "above max_cost, which is $1",
		"exec\nrequired_approvals: program:rm\nprohibited_outcomes: program:rm":            "nobody is asked",
		"exec\napproval_scope: ./ci/**":                                                    "is inside resource_scope",
		"tool\nprohibited_outcomes: effect:delete":                                         "unless the policy declares",
		"refund\nrequired_approvals: effect:delete":                                        "class refund unless the policy declares",
		"tool\nprohibited_outcomes: effect:delete\nrequired_approvals: effect:unknown\nbudget: {max_irreversible_actions: 5}":                                           "",
		"exec\napproval_scope: /**\nrequired_approvals: [risk:high, hazard:publishes, program:git.push, program:python3.12, program:deploy.sh, 'command:git  push -f']": "",
		"exec\nplan: [{id: s, class: http}]": "not in allowed_action_classes",
	} {
		got := mustLoad(t, t.TempDir(), base+text).Warnings.Error()
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: warned %q, want %q", text, got, want)
		}
	}
}

func TestPathsResolveAsActionsDo(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(os.MkdirAll(dir+"/real/deep", 0o700), os.Symlink("real/deep", dir+"/link"), os.Mkdir(dir+"/cafe\u0301", 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", dir+"/link")
	accented := "/cafe\u0301/**"
	if exists(dir + "/café") { // the file system accepts either form
		accented = "/café/**"
	}
	for pattern, want := range map[string]string{
		".": "", "./link/new/*.go": "/real/deep/new/*.go", "link/../x": "/real/x", "~/.cache/**": "/real/deep/.cache/**", "./café/**": accented,
	} {
		got := mustLoad(t, dir, head+"resource_scope: read:"+pattern).Mission(now, nil).ResourceScope[0]
		if got != "read:file:"+dir+want {
			t.Errorf("%s = %s, want %s", pattern, got, dir+want)
		}
	}
}

func TestRelativeExpiry(t *testing.T) {
	at := func(expires string, when int64, installed *contract.Mission) contract.Mission {
		return mustLoad(t, t.TempDir(), head+"expires: "+expires).Mission(when, installed)
	}
	installed := at("8h", now, nil)
	for _, c := range []struct {
		expires    string
		when, want int64
	}{
		{"8h", now, now + 8*hour},
		{"480 minutes", now + 3*hour + 456, now + 8*hour},
		{"in 8h", now + 100*hour, now + 8*hour},
		{"24h", now + hour, now + 25*hour},
		{"1h", now + hour, now + 2*hour},
	} {
		got := at(c.expires, c.when, &installed).ExpiresAt
		if got > c.want || got <= c.want-1000 || c.want == now+8*hour && got != installed.ExpiresAt {
			t.Errorf("%s at %+d expires at %+d, want %+d", c.expires, c.when-now, got-now, c.want-now)
		}
	}
}

func TestWarningsAboutWhatWouldBeDenied(t *testing.T) {
	const base = head + "participating_agents: a\n"
	const fetches, calls = "allowed_action_classes: http\nresource_scope: ", "resource_scope: 'mcp:s/*'\nallowed_action_classes: "
	for text, want := range map[string]string{
		fetches + "net:localhost/**":                       `did you mean "net:localhost:*/**"?`,
		fetches + "read:net:127.0.0.1/api/**":              `did you mean "read:net:127.0.0.1:*/api/**"?`,
		fetches + "'net:[::1]'":                            `did you mean "net:[::1]:*"?`,
		fetches + "./**\napproval_scope: net:localhost/**": "a server on a port",
		fetches + "['net:localhost/**', 'net:localhost:*/**', 'net:127.0.0.1:8080/**', 'net:[::1]:*', 'net:example.org/**']": "",
		fetches + "mcp:s/ns/sub": `did you mean "mcp:s/ns%2Fsub"?`,
		fetches + "mcp:s/*\nprohibited_outcomes: resource:mcp:s/ns/**": `did you mean "resource:mcp:s/ns%2F*"?`,
		calls + "refund\nbudget: {max_irreversible_actions: 0}":        `"refund" counts as irreversible`,
		calls + "tool": "max_irreversible_actions is 0",
		calls + "refund\nbudget: {max_irreversible_actions: 1}":     "",
		calls + "refund\nlimits: {max_irreversible_actions: 5/day}": "",
	} {
		got := mustLoad(t, t.TempDir(), base+text).Warnings.Error()
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: warned %q, want %q", text, got, want)
		}
	}
	port, _ := contract.ParseResource("net:localhost:3000/a")
	for pattern, want := range map[string]bool{"net:localhost/**": false, "net:localhost:*/**": true} {
		if scope, err := contract.ParseScope([]string{pattern}); err != nil || scope.Allows(port, true) != want {
			t.Errorf("%s: the warning's advice is wrong: %v", pattern, err)
		}
	}
}

func TestWarningsAboutModelCalls(t *testing.T) {
	const calls = head + "participating_agents: a\nallowed_action_classes: model.call\n"
	const anyModel, ample = "resource_scope: model:**\n", "budget: {max_cost: $5, max_actions: 100, max_tokens: 9M, max_concurrency: 64}\n"
	for text, want := range map[string]string{
		anyModel: "(max_actions: 100, max_tokens: 1M, max_concurrency: 4) may stop",
		anyModel + "limits: {max_actions: 9000/day}\nbudget: {max_tokens: unlimited}": "(max_concurrency: 4)",
		anyModel + ample: "",
		"resource_scope: ['model:openai/ft:A-1.5:*', model:openai/Org/**]\n" + ample: "",
		"resource_scope: ./**\n" + ample:                                             "no model is in resource_scope",
		"resource_scope: models:**\n" + ample:                                        `did you mean "model"?`,
	} {
		got := mustLoad(t, t.TempDir(), calls+text).Warnings.Error()
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: warned %q, want %q", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	const clean = head + "limits:\n  max_cost: [$50/day, $900/month]\n  max_failures: 1000/week\n  day_starts: 01:00\n  utc_offset: +02:00\napproval_timeout: 12h\n"
	want := mustLoad(t, t.TempDir(), clean).Mission(now, nil)
	if diff := cmp.Diff([]contract.Limit{
		{Dimension: "max_cost_micros", Amount: 50e6, Window: contract.Day, OffsetMS: 23 * hour},
		{Dimension: "max_cost_micros", Amount: 900e6, Window: contract.Month, OffsetMS: -hour},
		{Dimension: "max_failures", Amount: 1000, Window: contract.Week, OffsetMS: -hour},
	}, want.Limits); diff != "" || want.ApprovalTimeoutMS != 12*hour ||
		want.Budget[contract.MaxCostMicros] != contract.Unlimited || want.Budget[contract.MaxActions] != 100 {
		t.Fatalf("read %+v\n%s", want, diff)
	}
	for _, edit := range [][2]string{
		{"\n", "\r\n"}, {"$50/day", "50 USD / Day"}, {"[$50/day, $900/month]", "[$900/month, unlimited/hour, $50/day]"}, {"12h", "720 minutes"},
		{"max_cost: [$50", "max_cost_micros: [50000000"}, {"+02:00", "+0200"}, {"01:00", "1:00"}, {"1000/", "1,000/"},
	} {
		if diff := cmp.Diff(want, mustLoad(t, t.TempDir(), strings.ReplaceAll(clean, edit[0], edit[1])).Mission(now, nil)); diff != "" {
			t.Errorf("with %q:\n%s", edit[1], diff)
		}
	}
	// A comment makes the contract's JSON a YAML file.
	text, _ := json.Marshal(want)
	if diff := cmp.Diff(want, mustLoad(t, t.TempDir(), "# edited\n"+string(text)).Mission(now, nil)); diff != "" {
		t.Error(diff)
	}
	for text, want := range map[string]string{
		"limits: {max_cost: $5}": "/hour, /day, /week or /month", "limits: {max_cost: 5/day}": "dollars",
		"limits: {max_concurrency: 4/day}": "put it under budget", "limits: {max_delegations: 4/day}": "put it under budget",
		"limits: {max_actions: [1/day, 2/day]}": "two limits for each day", "limits: {max_cots: $5/day}": `did you mean "max_cost"?`,
		"limits: {day_starts: '25:00'}": "time of day", "limits: {utc_offset: CET}": "offset such as", "limits: $5/day": "under its budget's name",
		"approval_timeout: 31d": "between 1s and 30d", "approval_timeout: 0": "between 1s and 30d", "approval_timeout: 3600": "not a duration",
	} {
		if _, err := loadIn(t, t.TempDir(), head+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	for text, want := range map[string]string{
		"budget: {max_actions: 500}\nlimits: {max_actions: 1000/day}":  "runs out before the limit of 1000/day",
		"budget: {max_actions: 1000}\nlimits: {max_actions: 1000/day}": "", "limits: {max_tokens: 1M/day}": "nothing meters",
		"limits: {max_runtime: 1h/day}\nrequired_approvals: cost:runtime>=2h": "above the limit max_runtime: 1h/day",
	} {
		got := mustLoad(t, t.TempDir(), head+"participating_agents: a\nresource_scope: ./**\nallowed_action_classes: exec\n"+text).Warnings.Error()
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: warned %q, want %q", text, got, want)
		}
	}
}
