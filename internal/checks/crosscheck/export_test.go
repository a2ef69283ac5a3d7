package crosscheck

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/verify"
)

type object = map[string]any

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// A node signs notes with the key that fsmtest gives its id.
type node string

func (n node) Name() string { return string(n) }

func (n node) private() ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(n))
	return ed25519.NewKeyFromSeed(seed[:])
}

func (n node) KeyHash() uint32 {
	return must(note.NewVerifier(must(note.NewEd25519VerifierKey(string(n), n.private().Public().(ed25519.PublicKey))))).KeyHash()
}

func (n node) Sign(text []byte) ([]byte, error) { return ed25519.Sign(n.private(), text), nil }

// An exporter signs a journal and turns it into an export, without checking its records.
type exporter struct {
	rosters []contract.Signed
	signers []note.Signer
	details func(index int64) string // may be nil
}

func majority(w *fsmtest.World) exporter {
	n := exporter{w.State.Trust().Records(), []note.Signer{node("n1"), node("n3")}, w.Details}
	for _, added := range w.State.Trust().Current().Nodes[3:] {
		n.signers = append(n.signers, node(added.ID))
	}
	return n
}

// export returns the lines of a tenant's export.
func (n exporter) export(journal [][]byte, tenant string) [][]byte {
	var hashes []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, hashes[i])
		}
		return found, nil
	})
	for i, record := range journal {
		hashes = append(hashes, must(tlog.StoredHashes(int64(i), record, reader))...)
	}
	var first struct{ Cluster string }
	must(first, json.Unmarshal(n.rosters[0].Body, &first))
	size := int64(len(journal))
	text := fmt.Sprintf("cain/%s\n%d\n%s\n", first.Cluster, size, must(tlog.TreeHash(size, reader)))
	checkpoint := must(note.Sign(&note.Note{Text: text}, n.signers...))
	lines := [][]byte{nil}
	for i, record := range journal {
		if !bytes.Contains(record[max(bytes.LastIndex(record, []byte(`"tenant":`)), 0):], []byte(`"tenant":"`+tenant+`"`)) {
			continue
		}
		proof := fmt.Sprintf("c2sp.org/tlog-proof@v1\nindex %d\n", i)
		for _, hash := range must(tlog.ProveRecord(size, int64(i), reader)) {
			proof += base64.StdEncoding.EncodeToString(hash[:]) + "\n"
		}
		line := object{"index": i, "roster": len(n.rosters), "record": string(record), "proof": proof + "\n" + string(checkpoint)}
		if n.details != nil && n.details(int64(i)) != "" {
			line["details"] = n.details(int64(i))
		}
		lines = append(lines, must(json.Marshal(line)))
	}
	lines[0] = cj1.MustMarshal(object{"format": "cain.export.v1", "cluster": first.Cluster, "tenant": tenant, "records": len(lines) - 1, "rosters": n.rosters})
	return lines
}

// mark ends the current tenant's records, and returns its export.
func mark(w *fsmtest.World) [][]byte {
	w.Do("auditor", api.OpAuditMark, api.MarkArgs{Challenge: "fresh"}).OK()
	return majority(w).export(w.Journal, w.Tenant)
}

func trust(w *fsmtest.World) []byte { return cj1.MustMarshal(w.Roster) }

func join(lines [][]byte) []byte { return append(bytes.Join(lines, []byte("\n")), '\n') }

func check(w *fsmtest.World, lines [][]byte) (*verify.Report, error) {
	return verify.Export(bytes.NewReader(join(lines)), trust(w), verify.Options{})
}

func accept(t testing.TB, w *fsmtest.World, lines [][]byte) *verify.Report {
	t.Helper()
	report, err := check(w, lines)
	if bad, ok := errors.AsType[*verify.Error](err); ok && bad.Index >= 0 {
		t.Fatalf("%v\n%s", err, w.Journal[bad.Index])
	} else if err != nil {
		t.Fatal(err)
	}
	return report
}

// failure returns the *verify.Error in err, which must have the reason unless that is "".
func failure(t *testing.T, err error, reason string) verify.Error {
	t.Helper()
	bad, ok := errors.AsType[*verify.Error](err)
	if !ok || reason != "" && bad.Reason != reason {
		t.Fatalf("got %v, want a failure %s", err, reason)
	}
	return *bad
}
