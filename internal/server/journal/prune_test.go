package journal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const prunedBelow = 40

func dropped(index int64) bool { return index < prunedBelow && index%7 != 0 }

func prune(j *Journal) error {
	return j.Prune(9, func(index int64, _ []byte) bool { return dropped(index) }, func() error { return nil })
}

// bulky returns records that do not compress.
func bulky(n int) (records [][]byte) {
	for range n {
		record := make([]byte, 500)
		must(rand.Read(record))
		records = append(records, record)
	}
	return records
}

func wantPruned(t *testing.T, j *Journal, records [][]byte) {
	t.Helper()
	var want, got []int64
	for index := range int64(len(records)) {
		record, err := j.Read(index)
		if dropped(index) != errors.Is(err, ErrArchived) || !dropped(index) && !bytes.Equal(record, records[index]) {
			t.Fatalf("record %d: %v", index, err)
		}
		if !dropped(index) {
			want = append(want, index)
		}
	}
	check(j.Scan(0, j.Size(), func(index int64, _ []byte) error { got = append(got, index); return nil }))
	if !slices.Equal(got, want) {
		t.Fatalf("a scan gave %v", got)
	}
	wantProofs(t, j, records)
}

func TestPruneFreesSpaceAndKeepsProofs(t *testing.T) {
	t.Parallel()
	records := bulky(50)
	j := journalWith(t, records)
	size := func() int64 { return must(os.Stat(j.path(recordsFile))).Size() }
	before := size()
	check(prune(j))
	if size() > before/2 {
		t.Errorf("the records took %d bytes, and now take %d", before, size())
	}
	wantPruned(t, j, records)
	must(j.Append(0, records)) // as Raft's replay does
	if _, err := j.Append(1, records[2:3]); !is[*MismatchError](err) {
		t.Errorf("another record in an archived one's place: %v", err)
	}
	check(j.Close())
	if j = open(t, j.dir.Name()); j.Pruned() != 9 {
		t.Errorf("the label is %d", j.Pruned())
	}
	wantPruned(t, j, records)
}

func TestAKillAtEachStepOfPruneLosesNothing(t *testing.T) {
	t.Parallel()
	records := bulky(50)
	j := journalWith(t, records[:45])
	left := map[string]string{}
	j.onStep = func(step string) {
		if step == "copied" {
			must(j.Append(45, records[45:]))
		}
		left[step] = t.TempDir()
		check(os.CopyFS(left[step], os.DirFS(j.dir.Name())))
	}
	check(prune(j))
	wantPruned(t, j, records)
	for step, done := range map[string]bool{"created": false, "copied": false, "complete": false,
		"committed": true, "moved records": true, "moved index": true, "moved state": true} {
		again := open(t, left[step])
		if stray := must(filepath.Glob(again.path("*" + nextSuffix))); len(stray) > 0 || (again.Pruned() == 9) != done {
			t.Fatalf("after %q the label is %d, and %v are left", step, again.Pruned(), stray)
		}
		if step == "created" {
			must(again.Append(45, records[45:]))
		}
		if !done {
			wantRecords(t, again, records)
			check(prune(again))
		}
		wantPruned(t, again, records)
	}
}

func TestAScanOutlastsAPrune(t *testing.T) {
	t.Parallel()
	records := bulky(2000)
	j := journalWith(t, records)
	replaced, result := make(chan struct{}), make(chan error)
	j.onStep = func(step string) {
		if step == "moved state" {
			close(replaced)
		}
	}
	check(j.Scan(0, 2000, func(index int64, record []byte) error {
		if index == 0 {
			go func() { result <- prune(j) }()
			<-replaced
			must(j.Append(2000, records[:1]))
		}
		if !bytes.Equal(record, records[index]) {
			t.Errorf("record %d differs", index)
		}
		return nil
	}))
	check(<-result)
}

func TestOnlyArchivedRecordsAreFilledAsStubs(t *testing.T) {
	t.Parallel()
	records := bulky(50)
	peer, j := journalWith(t, records), journalWith(t, records[:3])
	check(prune(peer))
	restore(j, peer, 50)
	if err := prune(j); !errors.Is(err, ErrNotPruned) {
		t.Fatalf("with a hole: %v", err)
	}
	j.AllowStubs(func(index int64) bool { return index < prunedBelow-1 })
	if err := j.Fill(must(peer.Chunk(j.Missing()[0]))); !errors.Is(err, ErrBadChunk) {
		t.Fatalf("a stub too many: %v", err)
	}
	j.AllowStubs(dropped)
	fill(j, peer)
	check(prune(j))
	wantPruned(t, j, records)
}
