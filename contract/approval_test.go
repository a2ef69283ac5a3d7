package contract

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cain42/cain/internal/signing/cj1"
)

func TestAnApprovalRuleHasOneEncoding(t *testing.T) {
	for text, valid := range map[string]bool{
		`{"approver":"a","when":"*"}`: true, `{"any_of":["a","b"],"when":"*"}`: true, `{"any_of":["a","b"],"count":2,"when":"*"}`: true,
		`{"when":"*"}`: false, `{"any_of":[],"when":"*"}`: false, `{"any_of":[""],"when":"*"}`: false, `{"any_of":["a,b"],"when":"*"}`: false,
		`{"any_of":"a","when":"*"}`: false, `{"any_of":["b","a"],"when":"*"}`: false, `{"any_of":["a","a"],"count":2,"when":"*"}`: false,
		`{"any_of":["a"],"count":2,"when":"*"}`: false, `{"any_of":["a"],"count":0,"when":"*"}`: false, `{"any_of":["a"],"count":-1,"when":"*"}`: false,
		`{"approver":"a","count":1,"when":"*"}`: false, `{"any_of":["a"],"approver":"b","when":"*"}`: false, `{"any_of":["a"],"approver":"","when":"*"}`: false,
		`{"any_of":["a","robot"],"when":"*"}`: false,
	} {
		var rule RequiredApproval
		var ps problems
		err := cj1.UnmarshalExact([]byte(text), &rule)
		m := Mission{RequiredApprovals: []RequiredApproval{rule}}
		m.validateApprovals(&ps, func(name string) bool { return name != "robot" }, func(string) Fault { return "" })
		if (err == nil && len(ps) == 0) != valid {
			t.Errorf("%s: %v, %v", text, err, ps)
		}
	}
}

// Every set of approvals is tried. With one rule on each side the answer must be exact, and otherwise safe.
func TestRulesWidenIfTheyCanBeMetInANewWay(t *testing.T) {
	r, people := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c", "d"}
	named := func(set int) (names []string) {
		for i, name := range people {
			if set>>i&1 == 1 {
				names = append(names, name)
			}
		}
		return names
	}
	random := func() (m Mission) {
		for range 1 + r.IntN(3) {
			set := 1 + r.IntN(15)
			rule := RequiredApproval{When: "*", AnyOf: GroupOf(named(set)...), Count: int64(1 + r.IntN(bits.OnesCount(uint(set))))}
			if r.IntN(3) == 0 {
				rule = RequiredApproval{When: "*", Approver: named(set)[0]}
			}
			m.RequiredApprovals = append(m.RequiredApprovals, rule)
		}
		m.Normalize()
		return m
	}
	meets := func(m Mission, set int) bool {
		return !slices.ContainsFunc(m.RequiredApprovals, func(a RequiredApproval) bool {
			return int64(len(slices.DeleteFunc(a.People(), func(name string) bool { return !slices.Contains(named(set), name) }))) < a.Needed()
		})
	}
	for range 5000 {
		old, next, newWay := random(), random(), false
		for set := range 16 {
			newWay = newWay || meets(next, set) && !meets(old, set)
		}
		for _, a := range old.RequiredApprovals { // an approver also loses the right to cancel
			newWay = newWay || a.AnyOf == "" && !slices.Contains(next.RequiredApprovals, a)
		}
		widens := Classify(&old, &next).Classification == Expanding
		if newWay && !widens || widens && !newWay && len(next.RequiredApprovals) == 1 {
			t.Fatalf("from %v to %v: widens is %v", old.RequiredApprovals, next.RequiredApprovals, widens)
		}
	}
}
