package journal

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func restore(j, peer *Journal, size int64) { check(j.Restore(size, must(peer.Frontier(size)))) }

// fill closes the last hole first, since holes must not depend on one another.
func fill(j, peer *Journal) {
	for holes := j.Missing(); len(holes) > 0; holes = j.Missing() {
		check(j.Fill(must(peer.Chunk(holes[len(holes)-1]))))
	}
}

func wantHoles(t *testing.T, j *Journal, want ...Range) {
	t.Helper()
	if got := j.Missing(); !slices.Equal(got, want) {
		t.Fatalf("holes are %v, want %v", got, want)
	}
}

func TestRestoreEverySmallPair(t *testing.T) {
	t.Parallel()
	records := samples(13)
	peer := journalWith(t, records)
	for local := range int64(11) {
		for size := range int64(11) {
			j := journalWith(t, records[:local])
			restore(j, peer, size)
			restore(j, peer, size)
			must(j.Append(size, records[size:]))
			for i := size; i < 13; i++ {
				if !slices.Equal(must(j.ProveRecord(i, 13)), must(peer.ProveRecord(i, 13))) {
					t.Fatalf("%d restored to %d: proof of %d differs", local, size, i)
				}
			}
			if local < size {
				wantHoles(t, j, Range{local, size})
				if _, err := j.Read(local); !is[*MissingError](err) {
					t.Fatalf("read in a hole: got %v", err)
				}
			}
			fill(j, peer)
			wantEveryProof(t, j, records)
			check(j.Close())
		}
	}
}

func TestSeveralHolesSurviveCrashes(t *testing.T) {
	t.Parallel()
	records := samples(45)
	peer, j := journalWith(t, records), journalWith(t, records[:3])
	restore(j, peer, 11)
	restore(j, peer, 21)
	must(j.Append(21, records[21:26]))
	restore(j, peer, 39)
	must(j.Append(39, records[39:]))

	j = open(t, capture(j).write(t.TempDir()))
	wantHoles(t, j, Range{3, 11}, Range{11, 21}, Range{26, 39})
	for size := range int64(46) {
		if root, err := j.RootAt(size); err != nil && !is[*MissingError](err) || err == nil && root != must(peer.RootAt(size)) {
			t.Fatalf("root at %d is wrong: %v", size, err)
		}
	}
	if _, err := j.Chunk(Range{0, 45}); !is[*MissingError](err) {
		t.Errorf("serving a hole: got %v", err)
	}
	if err := j.Restore(7, must(peer.Frontier(7))); !is[*MissingError](err) {
		t.Errorf("restoring into a hole: got %v", err)
	}

	before := capture(j)
	check(j.Fill(must(peer.Chunk(Range{11, 21}))))
	after := capture(j)
	// Either the fill's frames or its index and hashes may reach the disk alone.
	wantHoles(t, open(t, after.with(recordsFile, before[recordsFile]).write(t.TempDir())), Range{3, 11}, Range{11, 21}, Range{26, 39})
	j = open(t, before.with(recordsFile, after[recordsFile]).write(t.TempDir()))
	wantHoles(t, j, Range{3, 11}, Range{26, 39})
	fill(j, peer)
	wantEveryProof(t, j, records)
}

func TestCrashBeforeRestoreCommits(t *testing.T) {
	t.Parallel()
	records := samples(30)
	peer, j := journalWith(t, records), journalWith(t, records[:5])
	old := capture(j)[stateFile]
	restore(j, peer, 27)
	j = open(t, capture(j).with(stateFile, old).write(t.TempDir()))
	wantEveryProof(t, j, records[:5])
	restore(j, peer, 27)
	fill(j, peer)
	wantEveryProof(t, j, records[:27])
}

func TestRestoreOverAnotherHistory(t *testing.T) {
	t.Parallel()
	peer, other := journalWith(t, samples(20)), samples(10)
	other[1] = []byte("other")
	j := journalWith(t, other)
	for _, size := range []int64{2, 10, 13} {
		if err := j.Restore(size, must(peer.Frontier(size))); !is[*MismatchError](err) {
			t.Errorf("size %d: got %v, want a mismatch", size, err)
		}
	}
	if j.Restore(20, nil) == nil {
		t.Error("a frontier of the wrong length was accepted")
	}
	wantRecords(t, j, other)

	restore(j, peer, 20) // no subtree of this frontier ends within the journal
	if err := j.Fill(must(peer.Chunk(Range{10, 20}))); !is[*MismatchError](err) {
		t.Errorf("got %v, want a mismatch", err)
	}
}

func TestFillResumesAndCarriesLargestRecords(t *testing.T) {
	t.Parallel()
	records := samples(chunkRecords + 50)
	records[20] = make([]byte, MaxRecordBytes)
	must(rand.NewChaCha8([32]byte{}).Read(records[20]))
	peer, j := open(t, t.TempDir()), open(t, t.TempDir())
	must(peer.Append(0, records))
	restore(j, peer, peer.Size())
	first := must(peer.Chunk(j.Missing()[0]))
	check(j.Fill(first))
	j = open(t, capture(j).write(t.TempDir()))
	wantHoles(t, j, Range{21, peer.Size()})
	if err := j.Fill(first); !errors.Is(err, ErrBadChunk) {
		t.Errorf("a chunk given twice: got %v", err)
	}
	fill(j, peer)
	wantRecords(t, j, records)
}

func TestForgedFills(t *testing.T) {
	t.Parallel()
	records := samples(23)
	peer, j := journalWith(t, records), journalWith(t, records[:5])
	restore(j, peer, 23)
	honest := func() chunk {
		return chunk{Range{5, 23}, must(peer.Frontier(5)), must(peer.ProveTree(11, 23)), slices.Clone(records[5:11])}
	}
	var forged [][]byte
	for _, forge := range []func(*chunk){
		func(c *chunk) { c.records[2] = []byte("other") },
		func(c *chunk) { c.records = c.records[:5] },
		func(c *chunk) { c.records = nil },
		func(c *chunk) { c.records, c.proof = samples(30)[5:], nil },
		func(c *chunk) { c.records = samples(3 * chunkRecords) },
		func(c *chunk) { c.proof = nil },
		func(c *chunk) { c.hole.To, c.proof = 11, nil },
		func(c *chunk) { slices.Reverse(c.records) },
	} {
		c := honest()
		forge(&c)
		forged = append(forged, c.encode())
	}
	good := honest().encode()
	for at := range good {
		flipped := slices.Clone(good)
		flipped[at] ^= 1 << (at % 8)
		forged = append(forged, flipped, good[:at])
	}
	before := capture(j)
	for i, data := range forged {
		if err := j.Fill(data); !errors.Is(err, ErrBadChunk) {
			t.Fatalf("forgery %d: got %v, want ErrBadChunk", i, err)
		}
	}
	for name, data := range capture(j) {
		if !slices.Equal(data, before[name]) {
			t.Errorf("a refused chunk changed %s", name)
		}
	}
	check(j.Fill(good))
	wantHoles(t, j, Range{11, 23})
}
