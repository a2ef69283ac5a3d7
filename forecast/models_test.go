package forecast

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

func wantNames[V any](t *testing.T, got map[string]V, names string) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(got)), slices.Sorted(strings.FieldsSeq(names)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDimensionsAndUncertaintiesKeepTheirNames(t *testing.T) {
	f := Build(&Input{Class: "exec", Resource: "file:/app", Assessment: &Assessment{Effects: []string{"unknown"}}})
	wantNames(t, f.Consequences, `data_loss data_integrity confidentiality privacy availability privilege code_execution filesystem process
		network memory_integrity propagation evidence compute financial third_party legal reputation physical_safety`)
	wantNames(t, f.Uncertainty, "aleatoric epistemic model data environment distribution_shift sensor dependency execution")
	for _, c := range [][2]string{
		{string(cj1.MustMarshal(f.Consequences["legal"])), `{"state":"NOT_MODELED"}`},
		{string(cj1.MustMarshal(f.Uncertainty["epistemic"])), `{"state":"UNQUANTIFIED"}`},
		{string(f.Consequences["code_execution"].State), "MODELED"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestEachModelCoversOnlyItsOwnActions(t *testing.T) {
	for class, want := range map[string][2]string{
		"exec":            {"filesystem", "exec_effect@1"},
		"memory.write":    {"propagation", "memory_propagation@1"},
		"evidence.append": {"evidence", "evidence@1"},
	} {
		f := Build(&Input{Class: class, Resource: "file:/app", Assessment: &Assessment{Effects: []string{"write"}}})
		if e := f.Consequences[want[0]].Estimate; e == nil || !slices.Equal(e.Models, want[1:]) {
			t.Errorf("%s: %s is %+v", class, want[0], e)
		}
		if (f.Consequences["evidence"].Estimate != nil) != (class == "evidence.append") {
			t.Errorf("%s: evidence is %s", class, f.Consequences["evidence"].State)
		}
	}
}

func TestPropagationRisesWithScoreAndReaders(t *testing.T) {
	expected := func(score int64, readers ...string) int64 {
		return Build(&Input{Class: "memory.write", Resource: "memory:x", Graph: Graph{Readers: readers},
			Assessment: &Assessment{Effects: []string{"write"}, ScoreBP: &score}}).Consequences["propagation"].ExpectedBP
	}
	if got := []int64{expected(1000, "a"), expected(2000, "a"), expected(2000, "a", "b")}; !slices.Equal(got, []int64{120, 240, 380}) {
		t.Errorf("got %v", got)
	}
}

func TestBlastRadiusSortsByCertainty(t *testing.T) {
	got := Build(&Input{Class: "exec", Resource: "file:/app",
		Assessment: &Assessment{Effects: []string{"interpreter", "network"}, Targets: []Target{{Pattern: "net:example.org/**", Access: AccessConnect}}},
		Graph: Graph{Readers: []string{"reader"}, Delegates: []string{"root/below"}, Chain: []string{"root"},
			Scope: []string{"file:/app/**", "read:file:/usr/**"}}}).BlastRadius
	want := BlastRadius{Completeness: "NOT_ASSUMED", Known: []string{"file:/app"}, Likely: []string{"agent:reader", "net:example.org/**"},
		Possible: []string{"agent:root", "agent:root/below", "file:/app/**"}, Unknown: []string{"arbitrary_code", "remote_effects"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestModelSetDigestCoversEveryModel(t *testing.T) {
	var models []map[string]string
	for i, parameters := range []any{execParameters, memoryParameters, evidenceParameters, historyParameters} {
		name := strings.Fields("exec_effect@1 memory_propagation@1 evidence@1 history_frequency@1")[i]
		models = append(models, map[string]string{"name": name, "parameter_digest": contract.Digest(cj1.MustMarshal(parameters))})
	}
	if want := contract.Digest([]byte(contract.Digest(cj1.MustMarshal(models)) + "\nleader")); ModelSetDigest("leader") != want {
		t.Errorf("got %s, want %s", ModelSetDigest("leader"), want)
	}
}
