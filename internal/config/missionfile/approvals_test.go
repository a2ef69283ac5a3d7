package missionfile

import (
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
)

func TestApprovalRulesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]contract.RequiredApproval{
		`cost:cost>$100`:                              {Approver: "alice", When: "cost:cost_micros>=100000001"},
		`"cost:cost > $100"`:                          {Approver: "alice", When: "cost:cost_micros>=100000001"},
		`cost:cost>=$100`:                             {Approver: "alice", When: "cost:cost_micros>=100000000"},
		`{when: "*", any_of: [eve, ann, eve]}`:        {AnyOf: "ann,eve", When: "*"},
		`{when: "*", any_of: [eve, ann], count: 1}`:   {AnyOf: "ann,eve", When: "*"},
		`{when: "*", any_of: [eve, ann], count: "2"}`: {AnyOf: "ann,eve", When: "*", Count: 2},
	} {
		if got := mustLoad(t, t.TempDir(), head+"required_approvals:\n  - "+text).Mission(0, nil).RequiredApprovals; len(got) != 1 || got[0] != want {
			t.Errorf("%s gives %+v, want %+v", text, got, want)
		}
	}
	for text, want := range map[string]string{
		`{when: "*", any_of: [ann, ann], count: 2}`: "from 1 to 1",
		`{when: "*", any_of: [ann], count: 0}`:      "from 1 to 1",
		`{when: "*", any_of: []}`:                   "names nobody",
		"when: '*'\n    any_of:":                    "names nobody",
		`{when: "*", any_of: "ann,eve"}`:            "name",
		`{when: "*", count: 2}`:                     "needs any_of",
		`{when: "*", any_of: [ann], approver: bob}`: "two rules",
		`cost:cost<$100`:                            "has no >",
	} {
		if _, err := loadIn(t, t.TempDir(), head+"required_approvals:\n  - "+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
	if got := FormatSelector("cost:cost_micros>=100000001"); got != "cost:cost>"+FormatAmount(contract.MaxCostMicros, 100e6) {
		t.Errorf("the rule is shown as %s", got)
	}
}
