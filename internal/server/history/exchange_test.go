package history

import (
	"reflect"
	"testing"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/peers"
)

// Nodes that agree compare rarely, so anything that either could tell the other must count.
func TestNodesAgreeOnlyIfNeitherHasAnythingToTell(t *testing.T) {
	history := func(from string) *peers.History {
		return &peers.History{From: from, Marks: map[string]consensus.Mark{"n3": {Term: 2}}, Size: 7, Root: [32]byte{1}, Certificate: "seven"}
	}
	if !agree(history("n1"), history("n2")) {
		t.Fatal("equal histories do not agree")
	}
	changes := map[string]func(*peers.History){
		"Marks":            func(h *peers.History) { h.Marks["n3"] = consensus.Mark{Term: 3} },
		"Size":             func(h *peers.History) { h.Size++ },
		"Root":             func(h *peers.History) { h.Root[0]++ },
		"Certificate":      func(h *peers.History) { h.Certificate = "six" },
		"Unreported":       func(h *peers.History) { h.Unreported = "another" },
		"Differs":          func(h *peers.History) { h.Differs = true },
		"LacksCertificate": func(h *peers.History) { h.LacksCertificate = true },
	}
	for field := range reflect.TypeFor[peers.History]().Fields() {
		if field.Name == "From" {
			continue
		}
		change, changed := changes[field.Name], history("n2")
		if change == nil {
			t.Fatalf("%s is new: agree must compare it", field.Name)
		}
		if change(changed); agree(history("n1"), changed) || agree(changed, history("n1")) {
			t.Errorf("histories agree though %s differs", field.Name)
		}
	}
}
