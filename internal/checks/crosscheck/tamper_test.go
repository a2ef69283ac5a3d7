package crosscheck

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/mod/sumdb/note"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/verify"
)

func small(t fsmtest.T) (*fsmtest.World, [][]byte) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m")).OK()
	w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded, observed("write", "a")).OK()
	w.Exec("agent", "m", "sudo ls")
	w.Admit("agent", "m", fsmtest.Spend(1)).OK()
	w.Wait(30_000)
	w.Do("auditor", api.OpAuditMark, api.MarkArgs{}).OK()
	w.Cancel("alice", "m").OK()
	return w, mark(w)
}

func TestAnyEditOfALineFails(t *testing.T) {
	t.Parallel()
	w, lines := small(t)
	accept(t, w, lines)
	refuse := func(edit string, i int, edited [][]byte) {
		_, err := check(w, edited)
		// A missing last line is attributed to the one before, and a repeat to the copy.
		if line := int(failure(t, err, "").Line) - 1; line < i-1 || line > i+1 && i > 0 {
			t.Fatalf("%s line %d: %v", edit, i+1, err)
		}
	}
	for i, line := range lines {
		refuse("dropping", i, slices.Delete(slices.Clone(lines), i, i+1))
		refuse("repeating", i, slices.Insert(slices.Clone(lines), i, line))
		for j := range i {
			swapped := slices.Clone(lines)
			swapped[i], swapped[j] = lines[j], line
			refuse("swapping", j, swapped)
		}
		for at := i; at < len(line); at += len(line)/12 + 1 {
			changed := slices.Clone(lines)
			changed[i] = bytes.Clone(line)
			changed[i][at] ^= 1
			refuse("changing", i, changed)
		}
	}
}

func TestCutTailFails(t *testing.T) {
	w, lines := small(t)
	_, err := check(w, lines[:len(lines)-2])
	failure(t, err, "TRUNCATED")
	_, err = check(w, majority(w).export(w.Journal[:len(w.Journal)-1], "dev"))
	failure(t, err, "TRUNCATED")

	// Only the challenge detects an export that is cut back to an earlier mark, with a header to match.
	older := join(majority(w).export(w.Journal[:len(w.Journal)-3], "dev"))
	_, err = verify.Export(bytes.NewReader(older), trust(w), verify.Options{Challenge: "fresh"})
	failure(t, err, "CHALLENGE")
}

func TestCertificatesNeedAMajority(t *testing.T) {
	w, _ := small(t)
	for _, signers := range [][]note.Signer{{node("n1")}, {node("n1"), node("n1")}, {node("n1"), node("n9")}} {
		_, err := check(w, exporter{[]contract.Signed{w.Roster}, signers, w.Details}.export(w.Journal, "dev"))
		failure(t, err, "QUORUM")
	}
}

func TestRosterChain(t *testing.T) {
	w, _ := small(t)
	next := func(admin string, ids ...string) [][]byte {
		var nodes []object
		for _, id := range ids {
			nodes = append(nodes, object{"id": id, "key": fsmtest.Key(id)})
		}
		roster := w.Sign(admin, contract.DomainRoster, object{"admins": []contract.Key{fsmtest.Key(admin)}, "cluster": fsmtest.Cluster,
			"nodes": nodes, "prev_digest": must(w.Roster.Digest()), "seq": 2})
		return exporter{[]contract.Signed{w.Roster, roster}, []note.Signer{node("n2"), node("n3"), node("n4")}, w.Details}.export(w.Journal, "dev")
	}
	lines := next("admin", "n1", "n2", "n3", "n4")
	accept(t, w, lines)
	for _, rosters := range [][]byte{lines[0], []byte(`{"ok":true,"result":` + string(lines[0]) + `}`)} {
		w.Must(second(verify.Receipt(lines[1], trust(w), rosters)))
	}
	failure(t, second(verify.Receipt(lines[1], trust(w), nil)), "ROSTER")
	failure(t, second(check(w, next("mallory", "n1", "n2", "n3", "n4"))), "ROSTER")
	failure(t, second(check(w, next("admin", "n2", "n3", "n4"))), "ROSTER")
}

func second(_ *verify.Report, err error) error { return err }

func TestInputAsPeopleSaveIt(t *testing.T) {
	w, lines := small(t)
	saved := "\ufeff" + strings.ReplaceAll(string(bytes.Join(lines, []byte("\n"))), "\n", "\r\n \r\n")
	spaced := "\ufeff" + strings.ReplaceAll(string(trust(w)), ",", ",\r\n  ")
	var done, total int64
	options := verify.Options{Challenge: "fresh", Progress: func(records, of int64) { done, total = records, of }}
	if err := second(verify.Export(strings.NewReader(saved), []byte(spaced), options)); err != nil || done != total || int(done) != len(lines)-1 {
		t.Fatalf("got %v after %d of %d records", err, done, total)
	}
	if _, ok := errors.AsType[*verify.TrustError](second(verify.Export(strings.NewReader(saved), lines[0], options))); !ok {
		t.Fatal("a header was accepted as a trust file")
	}
	broken := io.MultiReader(strings.NewReader(saved[:9000]), iotest.ErrReader(io.ErrClosedPipe))
	if err := second(verify.Export(broken, trust(w), options)); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v, want the reader's error", err)
	}
	failure(t, second(check(w, [][]byte{lines[0], make([]byte, 9<<20)})), "TOO_LARGE")
}

func TestReceipts(t *testing.T) {
	w, lines := small(t)
	for i, line := range lines[1:] {
		record := w.Records[i+1]
		reply := `{"code":"` + string(record.Code) + `","result":` + string(cj1.MustMarshal(record.Result)) + `,"receipt":` + string(line) + `}`
		for _, text := range []string{string(line), reply, `{"ok":false,"code":"REPLAY","original":` + reply + `}`} {
			if report, err := verify.Receipt([]byte(text), trust(w), nil); err != nil || report.Kinds[string(record.Kind)] != 1 {
				t.Fatalf("got %+v and %v for %s", report, err, text)
			}
		}
		failure(t, second(verify.Receipt([]byte(`{"code":"OTHER","receipt":`+string(line)+`}`), trust(w), nil)), "REPLY")
		for _, outer := range []string{`"ok":true`, `"code":"OK"`, `"code":"REPLAY","result":{"verdict":"ALLOW"}`} {
			failure(t, second(verify.Receipt([]byte(`{`+outer+`,"original":`+reply+`}`), trust(w), nil)), "REPLY")
		}
		failure(t, second(verify.Receipt(bytes.Replace(line, []byte("dev"), []byte("dew"), 1), trust(w), nil)), "PROOF")
	}
	w.Must(second(verify.Receipt(majority(w).export(w.Journal, "")[1], trust(w), nil)))
}

func FuzzReceipt(f *testing.F) {
	w, lines := small(f)
	f.Add(lines[11], trust(w), lines[0])
	f.Add([]byte(`{"original":{"result":{},"receipt":`+string(lines[2])+`}}`), trust(w), []byte(nil))
	f.Fuzz(func(t *testing.T, receipt, trust, rosters []byte) {
		report, err := verify.Receipt(receipt, trust, rosters)
		if _, untrusted := errors.AsType[*verify.TrustError](err); err != nil && !untrusted {
			failure(t, err, "")
		} else if err == nil && report.CheckpointSize != int64(len(w.Journal)) {
			t.Fatalf("nobody signed %+v", report)
		}
	})
}
