package journal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func open(t testing.TB, dir string) *Journal {
	t.Helper()
	j := must(Open(dir))
	t.Cleanup(func() { check(j.Close()) })
	return j
}

func samples(n int) [][]byte {
	records := make([][]byte, n)
	for i := range records {
		if i%7 != 3 { // empty records are records too
			records[i] = fmt.Appendf(nil, "record %d", i)
		}
	}
	return records
}

// journalWith returns a new journal of records, appended a few at a time.
func journalWith(t testing.TB, records [][]byte) *Journal {
	j := open(t, t.TempDir())
	for part := range slices.Chunk(records, 3) {
		must(j.Append(j.Size(), part))
	}
	return j
}

// reference is the same tree from an independent implementation.
func reference(records [][]byte) *testonly.Tree {
	ref := testonly.New(rfc6962.DefaultHasher)
	ref.AppendData(records...)
	return ref
}

func sameHashes(got []Hash, want [][]byte) bool {
	return slices.EqualFunc(got, want, func(a Hash, b []byte) bool { return a == Hash(b) })
}

func wantRecords(t *testing.T, j *Journal, records [][]byte) {
	t.Helper()
	var got [][]byte
	check(j.Scan(0, j.Size(), func(_ int64, record []byte) error {
		got = append(got, record)
		return nil
	}))
	if !slices.EqualFunc(got, records, bytes.Equal) || j.Root() != Hash(reference(records).Hash()) {
		t.Fatalf("the journal's %d records or its root differ from the %d expected", len(got), len(records))
	}
}

func wantEveryProof(t *testing.T, j *Journal, records [][]byte) {
	t.Helper()
	wantRecords(t, j, records)
	wantProofs(t, j, records)
}

func wantProofs(t *testing.T, j *Journal, records [][]byte) {
	t.Helper()
	ref := reference(records)
	for size := range int64(len(records)) + 1 {
		if must(j.RootAt(size)) != Hash(ref.HashAt(uint64(size))) {
			t.Fatalf("root at %d differs", size)
		}
		for i := range size + 1 {
			if !sameHashes(must(j.ProveTree(i, size)), must(ref.ConsistencyProof(uint64(i), uint64(size)))) {
				t.Fatalf("proof from %d to %d differs", i, size)
			}
			if i < size && !sameHashes(must(j.ProveRecord(i, size)), must(ref.InclusionProof(uint64(i), uint64(size)))) {
				t.Fatalf("proof of %d in %d differs", i, size)
			}
		}
	}
}

func TestEveryProofFromMemoryAndFromDisk(t *testing.T) {
	t.Parallel()
	records := samples(70)
	j := journalWith(t, records)
	wantEveryProof(t, j, records)
	check(j.Close())
	wantEveryProof(t, open(t, j.dir.Name()), records)
}

func TestProofsOlderThanMemory(t *testing.T) {
	t.Parallel()
	records := samples(2*recentRecords + 77)
	j, ref := open(t, t.TempDir()), reference(records)
	must(j.Append(0, records))
	for i := int64(0); i < j.Size(); i += 997 {
		if !sameHashes(must(j.ProveRecord(i, j.Size())), must(ref.InclusionProof(uint64(i), ref.Size()))) ||
			!bytes.Equal(must(j.Read(i)), records[i]) {
			t.Fatalf("record %d or its proof differs", i)
		}
	}
}

func TestReplay(t *testing.T) {
	t.Parallel()
	records := samples(20)
	j, ref := journalWith(t, records[:10]), reference(records)
	for _, r := range []Range{{0, 0}, {2, 5}, {10, 10}, {8, 14}} {
		if must(j.Append(r.From, records[r.From:r.To])) != Hash(ref.HashAt(uint64(r.To))) {
			t.Errorf("wrong root after %v", r)
		}
	}
	_, err := j.Append(12, [][]byte{records[12], []byte("other"), records[14]})
	if mismatch, ok := errors.AsType[*MismatchError](err); !ok || mismatch.Records != (Range{13, 14}) {
		t.Errorf("got %v, want a mismatch at 13", err)
	}
	wantRecords(t, j, records[:14])
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	j := journalWith(t, samples(5))
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		second(j.Append(6, nil)), second(j.Append(-1, nil)), second(j.Read(5)), second(j.Read(-1)),
		second(j.RootAt(6)), second(j.Frontier(-1)), second(j.ProveRecord(5, 5)), second(j.ProveRecord(0, 6)),
		second(j.ProveTree(3, 2)), second(j.Chunk(Range{2, 2})), second(j.Chunk(Range{2, 6})), j.Scan(3, 2, nil),
	} {
		if !errors.Is(err, ErrRange) {
			t.Errorf("case %d: got %v, want ErrRange", i, err)
		}
	}
	if _, err := j.Append(5, [][]byte{make([]byte, MaxRecordBytes+1)}); err == nil {
		t.Error("an oversized record was accepted")
	}
	if _, err := Open(j.dir.Name()); err == nil {
		t.Error("the directory was opened twice")
	}
	check(j.Close())
	if _, err := j.Append(5, samples(1)); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
}

func TestConcurrentReadersAndWriters(t *testing.T) {
	t.Parallel()
	records := samples(chunkRecords + 1500)
	const snapshot = chunkRecords + 500
	peer, j := open(t, t.TempDir()), open(t, t.TempDir())
	must(peer.Append(0, records))
	restore(j, peer, snapshot)
	must(j.Append(snapshot, records[snapshot:snapshot+1]))
	var wg sync.WaitGroup
	wg.Go(func() {
		for part := range slices.Chunk(records[snapshot+1:], 2) {
			must(j.Append(j.Size(), part))
		}
	})
	wg.Go(func() { fill(j, peer) })
	wg.Go(func() { check(j.Sync()) })
	for range 2 {
		wg.Go(func() {
			for range 500 {
				size := j.Size()
				leaf := tlog.RecordHash(must(j.Read(size - 1)))
				check(tlog.CheckRecord(must(j.ProveRecord(size-1, size)), size, must(peer.RootAt(size)), size-1, leaf))
			}
		})
	}
	wg.Wait()
	wantRecords(t, j, records)
}

// entry returns records of about 1.2 kB that are alike but for 200 random bytes in hex.
func entry(n int) [][]byte {
	random, records := rand.NewChaCha8([32]byte{}), make([][]byte, n)
	for i := range records {
		unique := make([]byte, 200)
		must(random.Read(unique))
		records[i] = fmt.Appendf(bytes.Repeat([]byte(`"kind":"DECISION","at":1800000000000,`), 22), "%x", unique)
	}
	return records
}

func BenchmarkAppend(b *testing.B) {
	for _, n := range []int{1, 64} {
		b.Run(fmt.Sprintf("records=%d", n), func(b *testing.B) {
			j, records := open(b, b.TempDir()), entry(n)
			for b.Loop() {
				must(j.Append(j.Size(), records))
			}
			b.ReportMetric(float64(j.Size())/b.Elapsed().Seconds(), "records/s")
		})
	}
}

func BenchmarkProveRecord(b *testing.B) {
	const size = 500_001
	j := open(b, b.TempDir())
	must(j.Append(0, samples(size)))
	for name, index := range map[string]int64{"recent": size - 40, "old": 12345} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(j.ProveRecord(index, size))
			}
		})
	}
}
