package main

import "testing"

func TestAnExitNeedsTheCauseThatItNames(t *testing.T) {
	const (
		damage      = "cainnode: node n1: raft.db is damaged"
		uncertified = "cainnode: this node's journal differs from the majority's: n2 and n3 have another, and no certificate supports this one"
		otherRoot   = "cainnode: this node's journal differs from the majority's: at size 7"
	)
	var healthy, damaged, holder member
	damaged.damaged.Store(true)
	holder.mayLackCertificate.Store(true)
	for m, allowed := range map[*member]string{&healthy: "", &damaged: damage, &holder: uncertified} {
		for _, message := range []string{damage, uncertified, otherRoot} {
			if got := m.hadCause(message); got != (message == allowed) {
				t.Errorf("a node that may exit with %q: %v for %q", allowed, got, message)
			}
		}
	}
}
