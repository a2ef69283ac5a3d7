package remedy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
)

func TestTheNarrowestLineOrWhyThereIsNone(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink("/usr", link); err != nil {
		t.Fatal(err)
	}
	const exec, risk = "exec file:/app", "risk:high"
	for _, c := range []struct{ action, input, rules, want string }{
		{exec, "git  push 'origin' main", risk, `adds exemptions: ["line:git push origin main"]`},
		{exec, "git add -A && git commit -m x && git push", risk, `adds exemptions: ["command:git push"]`},
		{exec, "ls; git push; npm publish | tail -1", risk, `adds exemptions: ["command:git push", "command:npm publish"]`},
		{exec, "git push; npm publish", "program:npm", `adds exemptions: ["command:npm publish"]`},
		{exec, "git push; npm publish", "hazard:publishes", `adds exemptions: ["command:npm publish"]`},
		{exec, "ls; git push -f", "command:git push --force", `adds exemptions: ["command:git push -f"]`},
		{exec, "ls; touch release", "write:file:/app/release", `adds exemptions: ["command:touch release"]`},
		{exec, "ls; touch release", "class:exec", `adds exemptions: ["command:ls", "command:touch release"]`},
		{exec, "git push; terraform destroy $X", risk, "depends on a variable"},
		{exec, "git remote set-url origin x; git push", risk, "an earlier command"},
		{exec, "$X", risk, "only known when it runs"},
		{exec, "git push https://alice:secret-password@example.com/r", risk, "credential"},
		{exec, "git push # " + strings.Repeat("x ", 600), risk, "too long"},
		{exec, "git push", "step:ship," + risk, "step's approvers"},
		{exec, "rm $X", "prohibited_outcomes:resource:file:/**/.env", "might match a prohibition"},
		{exec, "git push", "", "rules version 1"},
		{exec, "rm $X", "approval_scope:file:/**", "only known when it runs"},
		{exec, "curl $X", "approval_scope:net:**", "only known when it runs"},
		{exec, "ls", "approval_scope:file:/app", `adds resource_scope: ["read:file:/app"]`},
		{exec, "rm -r /srv/x", "approval_scope:file:/srv/x/**," + risk, `adds resource_scope: ["file:/srv/x/**"] and exemptions: ["line:rm -r /srv/x"]`},
		{exec, "touch " + link + "/x", "approval_scope:file:" + link + "/x", "symbolic link"},
		{"file.read file:/srv/x", "", "approval_scope:file:/srv/x", `adds resource_scope: ["read:file:/srv/x"]`},
		{"file.write file:/srv/x", strings.Repeat("x ", 600), "approval_scope:file:/srv/x", `adds resource_scope: ["file:/srv/x"]`},
		{"file.write file:/srv/*", "", "approval_scope:file:/srv/*", "wildcard"},
		{"http net:example.com:8443/a/b", "", "approval_scope:net:example.com:8443/a/b", `adds resource_scope: ["net:example.com:8443/**"]`},
		{"tool mcp:db/drop_table", "{}", risk, `adds exemptions: ["resource:mcp:db/drop_table"]`},
		{"tool mcp:db/**", "{}", risk, "wildcard"},
		{exec, "touch '/srv/*'", "approval_scope:file:/srv/*", "wildcard"},
		{exec, "rm /srv/?", "approval_scope:file:/srv/*", "wildcard"},
		{exec, "rm -r /srv/a*", "approval_scope:file:/srv/a*/**", "wildcard"},
		{exec, "touch /srv/**/a", "approval_scope:file:/srv/**", "wildcard"},
		{"tool mcp:shop/refund", "{}", "cost:cost_micros>=50000000", "any amount"},
	} {
		class, resource, _ := strings.Cut(c.action, " ")
		args := api.AdmitArgs{Action: api.Action{Class: class, Resource: resource, InputDigest: contract.Digest([]byte(c.input))},
			Stakes: &forecast.Stakes{Push: forecast.PushDefaultBranch, Loss: &forecast.Loss{}}}
		rules := strings.FieldsFunc(c.rules, func(r rune) bool { return r == ',' })
		got := Always(RequestOf(args, new(assess.Action(class, resource, &c.input, true)), rules))
		if offered := strings.HasPrefix(c.want, "adds"); offered != strings.HasSuffix(got, "]") || !strings.Contains(got, c.want) || offered && !strings.HasSuffix(got, c.want) {
			t.Errorf("%s %.60q: %s; want %s", c.action, c.input, got, c.want)
		}
	}
}

func TestADenialNamesTheLineToChange(t *testing.T) {
	spent := &api.Usage{Used: 1_500_000, Limit: 2_000_000}
	for _, c := range []struct {
		code    api.Code
		details api.Details
		want    string
	}{
		{api.CodeOutOfScope, api.Details{Holder: "mission", Value: "file:/srv/x", Cause: "READ"}, `add resource_scope: ["read:file:/srv/x"]`},
		{api.CodeOutOfScope, api.Details{Holder: "mission", Value: "file:/**", Cause: "UNRESOLVED"}, ""},
		{api.CodeOutOfScope, api.Details{Holder: "grant:agent", Value: "file:/srv/x", Cause: "READ"}, ""},
		{api.CodeOutOfScope, api.Details{Holder: "mission", Value: "file:/srv/*/*"}, ""},
		{api.CodeClassNotAllowed, api.Details{Holder: "mission", Value: "http"}, `add allowed_action_classes: ["http"]`},
		{api.CodeProhibitedOutcome, api.Details{Field: "prohibited_outcomes", Rule: "cost:cost_micros>=50000000"}, `remove prohibited_outcomes: ["cost:cost>=$50.00"]`},
		{api.CodeBudgetExhausted, api.Details{Holder: "mission", Field: "max_cost_micros", Usage: spent, Requested: 1_500_000}, "set budget: {max_cost: $3.00} or more"},
		{api.CodeBudgetExhausted, api.Details{Holder: "mission", Field: "max_cost_micros", Usage: spent, Requested: 1_500_000,
			Limit: &api.Limit{WindowMS: 24 * 3600e3}}, "set limits: {max_cost: $3.00/day} or more"},
		{api.CodeBudgetExhausted, api.Details{Holder: "tenant", Field: "max_cost_micros", Usage: spent}, ""},
	} {
		message := Message(api.Refusal(c.code, &c.details).Message, c.code, &c.details, "file:/srv/x")
		unchanged := message == api.Refusal(c.code, &c.details).Message
		if unchanged != (c.want == "") || !strings.HasSuffix(message, c.want) || strings.Contains(message, "micros") {
			t.Errorf("%s %+v: %s; want %q", c.code, c.details, message, c.want)
		}
	}
}

func TestACopyFromATemplateIsLeftToTheUser(t *testing.T) {
	for part, want := range map[string]bool{
		"cp .env.example .env": true, "cp -n config/.env.sample ./.env": true, "cat .env.template > .env": true,
		"cat .env": false, "cp .env .env.example": false, "diff .env.example .env": false, "cp other.example .env": false,
	} {
		d := &api.Details{Field: "prohibited_outcomes", Rule: "resource:file:/**/.env", Value: "file:/app/.env", Part: part}
		message := Message(api.Refusal(api.CodeProhibitedOutcome, d).Message, api.CodeProhibitedOutcome, d, "file:/app")
		if strings.Contains(message, "in their own terminal") != want || strings.Contains(message, "remove prohibited_outcomes") == want {
			t.Errorf("%s: %s", part, message)
		}
	}
}
