package quorum

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func seed(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

func signer(name string) contract.Signer {
	return contract.NewSigner(ed25519.NewKeyFromSeed(seed(name)))
}

func node(id string) Node { return Node{id, signer(id).Key()} }

func signed(by string, r Roster) contract.Signed {
	return must(contract.Sign(signer(by), contract.DomainRoster, r))
}

func firstRoster() Roster {
	return Roster{Cluster: "c1", Seq: 1, Admins: []contract.Key{signer("admin").Key()}, Nodes: []Node{node("n1"), node("n2"), node("n3")}}
}

func firstTrust() *Trust { return must(NewTrust(signed("admin", firstRoster()))) }

func successor(trust *Trust, change func(*Roster)) Roster {
	r := trust.Current()
	r.PrevDigest = must(contract.DigestOf(contract.DomainRoster, r))
	r.Seq++
	change(&r)
	return r
}

func addFourth(r *Roster) { r.Nodes = append(r.Nodes, node("n4")) }

func TestFirstRosterRefusals(t *testing.T) {
	for want, change := range map[string]func(*Roster){
		"not a valid name":     func(r *Roster) { r.Cluster = "c1\n5" },
		"starts at 1":          func(r *Roster) { r.Seq = 0 },
		"empty prev_digest":    func(r *Roster) { r.PrevDigest = contract.Digest(nil) },
		"predecessor's digest": func(r *Roster) { r.Seq = 2 },
		"not roster 2":         func(r *Roster) { r.Seq, r.PrevDigest = 2, contract.Digest(nil) },
		"admins, not 0":        func(r *Roster) { r.Admins = []contract.Key{} },
		"nodes, not 0":         func(r *Roster) { r.Nodes = []Node{} },
		"node id":              func(r *Roster) { r.Nodes[0].ID = "n 1" },
		"node n1 twice":        func(r *Roster) { r.Nodes[1].ID = "n1" },
		"twice; each":          func(r *Roster) { r.Nodes[1].Key = r.Nodes[0].Key },
		"needs its own":        func(r *Roster) { r.Nodes[1].Key = r.Admins[0] },
		"not a usable":         func(r *Roster) { r.Nodes[1].Key = contract.KeyOf(make([]byte, 32)) },
		"its own admins":       func(r *Roster) { r.Admins[0] = signer("other").Key() },
		"nodes, not 17": func(r *Roster) {
			for len(r.Nodes) <= maxNodes {
				r.Nodes = append(r.Nodes, node(fmt.Sprint("n", len(r.Nodes)+1)))
			}
		},
	} {
		r := firstRoster()
		change(&r)
		_, err := NewTrust(signed("admin", r))
		wantError(t, err, want)
	}
	_, err := NewTrust(must(contract.Sign(signer("admin"), contract.DomainCommand, firstRoster())))
	wantError(t, err, "domain")
}

func TestParseTrust(t *testing.T) {
	text := string(must(json.MarshalIndent(signed("admin", firstRoster()), "", "  ")))
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text+"\n", "\n", "\r\n")} {
		if got := must(ParseTrust([]byte(saved))).Cluster(); got != "c1" {
			t.Errorf("cluster is %q", got)
		}
	}
	for want, bad := range map[string]string{
		"signature":           strings.Replace(text, `"n1"`, `"n9"`, 1),
		"not a signed roster": text[:40],
		"limit":               text + strings.Repeat(" ", maxTrustBytes),
	} {
		_, err := ParseTrust([]byte(bad))
		wantError(t, err, want)
	}
}

func TestExtend(t *testing.T) {
	trust := firstTrust()
	for want, change := range map[string]func(*Roster){
		"for cluster c2": func(r *Roster) { r.Cluster = "c2" },
		"has seq 3":      func(r *Roster) { r.Seq = 3 },
		"prev_digest":    func(r *Roster) { r.PrevDigest = contract.Digest(nil) },
		"only one voter": func(r *Roster) { r.Nodes = r.Nodes[:1] },
		"replace a node": func(r *Roster) { r.Nodes[0] = node("n4") },
		"or its key":     func(r *Roster) { r.Nodes[0].Key = signer("other").Key() },
	} {
		_, err := trust.Extend(signed("admin", successor(trust, change)))
		wantError(t, err, want)
	}

	handover := successor(trust, func(r *Roster) { r.Admins[0] = signer("heir").Key() })
	_, err := trust.Extend(signed("heir", handover))
	wantError(t, err, "admin of roster 1")
	trust = must(trust.Extend(signed("admin", handover)))
	_, err = trust.Extend(signed("admin", successor(trust, addFourth)))
	wantError(t, err, "admin of roster 2")
	trust = must(trust.Extend(signed("heir", successor(trust, addFourth))))
	trust = must(trust.Extend(signed("heir", successor(trust, func(r *Roster) { r.Nodes = r.Nodes[1:] }))))
	if r := trust.Current(); r.Seq != 4 || r.Nodes[0].ID != "n2" || len(trust.Records()) != 4 {
		t.Errorf("the chain ends in %+v", r)
	}
}

func TestTrustNeverChanges(t *testing.T) {
	record := signed("admin", firstRoster())
	trust := must(NewTrust(record))
	clear(record.Body)
	clear(trust.Records()[0].Body)
	clear(trust.Current().Nodes)
	must(NewTrust(trust.Records()[0]))

	for range 2 { // leaves the chain's slice with room to spare
		trust = must(trust.Extend(signed("admin", successor(trust, func(*Roster) {}))))
	}
	grown := must(trust.Extend(signed("admin", successor(trust, addFourth))))
	must(trust.Extend(signed("admin", successor(trust, func(r *Roster) { r.Nodes = r.Nodes[1:] }))))
	if len(trust.Current().Nodes) != 3 || len(grown.Current().Nodes) != 4 {
		t.Error("extending one chain changed another")
	}
}
