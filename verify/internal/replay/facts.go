package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// maxFacts is twice what a cluster keeps for one mission or tenant, so that sweeps are rare.
const maxFacts = 8192

type fact struct {
	validUntil int64
	evidenced  bool
}

type facts map[string]fact

func (t *Tenant) factIsTrue(m *missionState, name string, withEvidence bool) bool {
	return slices.ContainsFunc([]fact{m.facts[name], t.facts[name]}, func(f fact) bool {
		return t.now < f.validUntil && (f.evidenced || !withEvidence)
	})
}

func (t *Tenant) requireFacts(m *missionState, names []string, withEvidence bool) error {
	for _, name := range names {
		if !t.factIsTrue(m, name, withEvidence) {
			return failure.Fact.Errorf("the fact %q was not true in mission %s as required", name, m.id)
		}
	}
	return nil
}

func applyFact(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Name       string `json:"name"`
		ValidUntil *int64 `json:"valid_until"`
		Evidence   string `json:"evidence_digest"`
	}
	if err := r.missionArgs(&args); err != nil {
		return err
	}
	table, affected := t.facts, t.unfinished
	if r.Mission != "" {
		m, err := t.unfinishedMission(r.Mission)
		if err != nil {
			return err
		}
		table, affected = m.facts, map[string]*missionState{m.id: m}
	}
	if r.command.Op == "fact.retract" {
		delete(table, args.Name)
		return nil
	}
	if len(table) >= maxFacts {
		maps.DeleteFunc(table, func(_ string, f fact) bool { return f.validUntil <= t.now })
	}
	asserted := fact{validUntil: wire.Max, evidenced: args.Evidence != ""}
	if args.ValidUntil != nil {
		asserted.validUntil = *args.ValidUntil
	}
	table[args.Name] = asserted
	for _, m := range affected {
		if slices.Contains(m.contract.Conditions, args.Name) {
			t.setStatus(m, cancelled, m.expired)
		}
	}
	return nil
}

// A quarantine lists the notes that may not be used, and counts them under each path above.
type quarantine struct {
	notes map[string]bool
	below map[string]int
}

func ancestors(resource string) (paths []string) {
	for at := strings.LastIndexByte(resource, '/'); at >= 0; at = strings.LastIndexByte(resource[:at], '/') {
		paths = append(paths, resource[:at])
	}
	return paths
}

func (q quarantine) add(note string) {
	if !q.notes[note] {
		q.notes[note] = true
		for _, path := range ancestors(note) {
			q.below[path]++
		}
	}
}

// blocks reports whether an action may not run. A note can still be written again.
func (q quarantine) blocks(class, resource string) bool {
	if class == "memory.write" {
		return false
	}
	if class != "memory.read" && !strings.HasPrefix(resource, "memory:") {
		return q.notes[resource]
	}
	return q.notes[resource] || q.below[resource] > 0 || slices.ContainsFunc(ancestors(resource), func(path string) bool { return q.notes[path] })
}

func applyMemoryRelease(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Resource string `json:"resource"`
	}
	if err := r.args(&args); err != nil {
		return err
	}
	q := t.quarantine
	if !q.notes[args.Resource] {
		return failure.Quarantined.Errorf("%q was not quarantined", args.Resource)
	}
	delete(q.notes, args.Resource)
	for _, path := range ancestors(args.Resource) {
		if q.below[path]--; q.below[path] == 0 {
			delete(q.below, path)
		}
	}
	return nil
}
