package fsm

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Archived says which records the nodes may drop. It is never changed in place.
type Archived struct {
	// Index is that of the ARCHIVE record that last changed it, or 0.
	Index int64 `json:"index"`
	// Before is the index of the first record that is not archived.
	Before int64 `json:"before"`
	// Open has, in order, the earlier decisions whose actions had not ended by then. They stay.
	Open []int64 `json:"open,omitempty"`
}

var nothingArchived Archived

// Archived returns what the nodes may drop.
func (s *State) Archived() *Archived {
	if s.archived == nil {
		return &nothingArchived
	}
	return s.archived
}

// Covers reports whether a record may be gone, judging by its index alone.
func (a *Archived) Covers(index int64) bool {
	_, open := slices.BinarySearch(a.Open, index)
	return index < a.Before && !open
}

// keptKinds are read long after they were written: for a finished mission, a version's
// contract, and when the rules rose or the tenant was restored.
var keptKinds = []api.Kind{api.KindTombstone, api.KindVersion, api.KindRules, api.KindRestore}

// Drops reports whether the nodes drop a record. They keep the cluster's own, and those about an open
// action, which would otherwise seem never to have been dispatched.
func (a *Archived) Drops(index int64, record []byte) bool {
	if !a.Covers(index) {
		return false
	}
	// A command can hold any of these texts, so they only save decoding.
	named := func(kind api.Kind) bool { return bytes.Contains(record, []byte(`"kind":"`+kind+`"`)) }
	if !slices.ContainsFunc(keptKinds, named) && !bytes.Contains(record, []byte(`"tenant":""`)) && !a.namesOpen(record) {
		return true
	}
	var r struct {
		Kind          api.Kind    `json:"kind"`
		Tenant        string      `json:"tenant"`
		Authorization string      `json:"authorization_id"`
		Events        []api.Event `json:"events"`
	}
	return cj1.UnmarshalLoose(record, &r) == nil && r.Tenant != "" && !slices.Contains(keptKinds, r.Kind) &&
		!a.isOpen(r.Authorization) && !slices.ContainsFunc(r.Events, func(e api.Event) bool { return a.isOpen(e.ID) })
}

func (a *Archived) isOpen(authorization string) bool {
	digits, isAction := strings.CutPrefix(authorization, "a")
	index, err := strconv.ParseInt(digits, 10, 64)
	_, open := slices.BinarySearch(a.Open, index)
	return isAction && err == nil && open
}

// namesOpen reports whether any id in a record's text is that of an open action.
func (a *Archived) namesOpen(record []byte) bool {
	for found := len(a.Open) > 0; found; {
		if _, record, found = bytes.Cut(record, []byte(`id":"a`)); found {
			if digits, _, _ := bytes.Cut(record, []byte(`"`)); a.isOpen("a" + string(digits)) {
				return true
			}
		}
	}
	return false
}

func handleJournalArchive(tx *txn, args *api.ArchiveArgs) *refusal {
	if args.Before > tx.size {
		return refusePlain(api.CodeNotFound)
	}
	if was := tx.Archived(); args.Before > 0 {
		next := &Archived{Index: tx.size, Before: args.Before}
		for _, spent := range tx.nonces.spent { // a repeated command is answered from its record
			next.Before = min(next.Before, spent.index)
		}
		next.Before = max(next.Before, was.Before)
		next.Open = tx.openDecisions(next.Before)
		if next.Before != was.Before || !slices.Equal(next.Open, was.Open) {
			tx.archived = next
		}
	}
	tx.result(api.ArchiveResult{Before: tx.Archived().Before})
	return nil
}

func (s *State) openDecisions(before int64) (indexes []int64) {
	for _, t := range s.tenants {
		for _, m := range t.Missions {
			for index := range m.Actions {
				if index < before {
					indexes = append(indexes, index)
				}
			}
		}
	}
	slices.Sort(indexes)
	return indexes
}
