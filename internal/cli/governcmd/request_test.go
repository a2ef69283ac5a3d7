package governcmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/signing/cj1"
)

// requestFor returns the request of an agent that signed the canonical text signed.
func requestFor(signed string, shown api.Action) *api.RequestView {
	binding := api.RequestBinding{ActionDigest: contract.Digest([]byte(signed)), Actor: "agent", Cluster: "c", MissionDigest: contract.Digest(nil)}
	return &api.RequestView{RequestID: contract.Digest(cj1.MustMarshal(binding)), RequestBinding: binding, Action: shown}
}

func TestEmptyOptionalFieldsMatch(t *testing.T) {
	for _, fields := range []string{``, `"cost":{},`, `"data":[],"input_digest":"",`, `"cost":null,"data":[],"input_digest":null,`} {
		r := requestFor(`{"class":"tool",`+fields+`"resource":"order:1"}`, api.Action{Class: "tool", Resource: "order:1"})
		if err := checkRequest(r, "c"); err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestAlteredRequestIsRefused(t *testing.T) {
	for name, alter := range map[string]func(*api.RequestView){
		"nothing":  func(*api.RequestView) {},
		"class":    func(r *api.RequestView) { r.Action.Class = "http" },
		"resource": func(r *api.RequestView) { r.Action.Resource = "order:2" },
		"cost":     func(r *api.RequestView) { r.Action.Cost = nil },
		"data":     func(r *api.RequestView) { r.Action.Data = nil },
		"input":    func(r *api.RequestView) { r.Action.InputDigest = contract.Digest(nil) },
		"actor":    func(r *api.RequestView) { r.Actor = "other" },
		"mission":  func(r *api.RequestView) { r.MissionDigest = r.ActionDigest },
		"cluster": func(r *api.RequestView) {
			r.Cluster = "other"
			r.RequestID = contract.Digest(cj1.MustMarshal(r.RequestBinding))
		},
	} {
		r := requestFor(`{"class":"tool","cost":{"tokens":5},"data":["pii"],"resource":"order:1"}`,
			api.Action{Class: "tool", Resource: "order:1", Cost: contract.Cost{"tokens": 5}, Data: []string{"pii"}})
		alter(r)
		if err := checkRequest(r, "c"); (err == nil) != (name == "nothing") {
			t.Errorf("with %s altered: %v", name, err)
		}
	}
}

func TestPrefixMustBeUnique(t *testing.T) {
	requests := []api.RequestView{{RequestID: "sha256:ab12"}, {RequestID: "sha256:ab34"}}
	if r, err := pickRequest(requests, "ab3"); err != nil || r.RequestID != "sha256:ab34" {
		t.Errorf("ab3 gives %v, %v", r, err)
	}
	for _, prefix := range []string{"ab", "12"} {
		if r, err := pickRequest(requests, prefix); err == nil {
			t.Errorf("%s gives %s", prefix, r.RequestID)
		}
	}
}

func TestNotesSayWhatIsHidden(t *testing.T) {
	action := api.Action{InputDigest: contract.Digest([]byte("ls -l"))}
	for want, r := range map[string]api.RequestView{
		"whole input":         {Summary: "ls -l"},
		"was truncated":       {Summary: "ls", SummaryCut: true},
		"were masked":         {Summary: "ls **", SummaryMasked: true},
		"not the exact input": {Summary: "pwd"},
		"cannot be shown":     {},
	} {
		r.Action = action
		if notes := app.InputNotes(&r); len(notes) != 1 || !strings.Contains(notes[0].Text, want) {
			t.Errorf("got %v, want %q", notes, want)
		}
	}
}

func TestARequestShowsWhatIsAtStake(t *testing.T) {
	var shown strings.Builder
	printRequest(func(format string, args ...any) { fmt.Fprintf(&shown, format, args...) }, &api.RequestView{Risk: contract.RiskHigh,
		Hazards: []forecast.Hazard{{Name: contract.HazardDiscardsWork, Extent: forecast.ExtentMany}}, Stakes: &forecast.Stakes{Loss: &forecast.Loss{Files: 214, UniqueFiles: 3}}})
	for _, want := range []string{"discards-work (many)", "deletes 214 files, 3 of which exist nowhere else", "high"} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("%s lacks %q", &shown, want)
		}
	}
}

func TestScopeAgreesWithMissionFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.MkdirAll("real/deep", 0o700), os.Symlink("real/deep", "link")); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"list:toolchains", ".", "./**", "read:link/*.go", "link/../x", "file:../lib/**", "~/.cache/**", "/**", "net:Go.Dev/Doc/**", "order:*"} {
		if err := os.WriteFile("m.yaml", fmt.Appendf(nil, "mission_id: m\nprincipal: alice\nresource_scope: [%q]\n", text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := missionfile.Load("m.yaml", "")
		if err != nil {
			t.Fatal(err)
		}
		want := file.Mission(0, nil).ResourceScope
		if got, err := parseScope(text); err != nil || !slices.Equal(want, slices.Sorted(slices.Values(got))) {
			t.Errorf("%s gives %s, %v; want %v", text, got, err, want)
		}
	}
}
