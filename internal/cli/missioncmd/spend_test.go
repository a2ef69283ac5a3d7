package missioncmd

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

func TestShowGivesTheSpendOfAFinishedMission(t *testing.T) {
	fx := newFixture(t)
	path := filepath.Join(t.TempDir(), "batch.yaml")
	fx.cainctl("mission", "init", "--preset", "batch", path)
	fx.cainctl("mission", "apply", "--yes", path)
	for _, model := range []string{"openai/a", "gemini/b\u202e", "openai/a"} {
		call := api.Action{Class: contract.ClassModelCall, Resource: "model:" + model, Cost: contract.Cost{"cost_micros": 1_250_001, "tokens": 70}}
		if err := fx.decide("batch", call, ""); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := fx.cluster.Client("alice").Cancel(t.Context(), "alice", "batch", "done"); err != nil {
		t.Fatal(err)
	}
	shown := strings.Join(strings.Fields(fx.cainctl("mission", "show", "batch")), " ")
	for _, want := range []string{"DAY (UTC) MODEL CALLS ERRORS TOKENS COST", `gemini/b\u202e 1 0 70 $1.250001`, "total 3 0 210 $3.750003"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q lacks %q", shown, want)
		}
	}
}

func TestTheSummaryNamesEveryClassOfTheCodingPreset(t *testing.T) {
	m := &contract.Mission{AllowedActionClasses: []string{"exec", "file.read", "file.write", "http", "model.call", "tool"}}
	if got := summarize(m, "/app").allowed[0]; got != "run commands, read and edit files, fetch pages, call models, use tools" {
		t.Error(got)
	}
}
