package journal

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// An image is a journal's files as a crash would leave them.
type image map[string][]byte

func capture(j *Journal) image {
	files := image{}
	for _, name := range []string{recordsFile, indexFile, hashesFile, stateFile} {
		files[name] = must(os.ReadFile(filepath.Join(j.dir.Name(), name)))
	}
	return files
}

func (files image) with(name string, data []byte) image {
	files = maps.Clone(files)
	files[name] = data
	return files
}

func (files image) write(dir string) string {
	for name, data := range files {
		check(os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func TestTailTornAtEveryOffset(t *testing.T) {
	t.Parallel()
	records := samples(9)
	j := journalWith(t, records[:3])
	check(j.Sync())
	synced := capture(j)
	must(j.Append(3, records[3:5]))
	firstFrameEnd := int(j.end)
	must(j.Append(5, records[5:7]))
	full := capture(j)

	for _, name := range []string{recordsFile, indexFile, hashesFile} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data, dir := full[name], t.TempDir()
			for at := len(synced[name]); at < len(data); at++ {
				for _, torn := range [][]byte{data[:at], slices.Concat(data[:at], make([]byte, len(data)-at))} {
					want := 7
					if name == recordsFile && !bytes.Equal(torn, data) {
						want = 3
						if bytes.HasPrefix(torn, data[:firstFrameEnd]) {
							want = 5
						}
					}
					recovered := must(Open(full.with(name, torn).write(dir)))
					wantRecords(t, recovered, records[:want])
					must(recovered.Append(3, records[3:]))
					wantEveryProof(t, recovered, records)
					check(recovered.closeFiles())
				}
			}
		})
	}
}

func TestFramesBeyondALostOneStayLost(t *testing.T) {
	t.Parallel()
	j := journalWith(t, [][]byte{[]byte("a")})
	firstFrameEnd := j.end
	must(j.Append(1, [][]byte{[]byte("b")}))
	files := capture(j)
	clear(files[recordsFile][headerBytes:firstFrameEnd])

	recovered, other := open(t, files.write(t.TempDir())), [][]byte{[]byte("c")}
	must(recovered.Append(0, other))
	wantRecords(t, open(t, capture(recovered).write(t.TempDir())), other)
}

// audit reads every stored byte, fails on a wrong answer, and returns the errors that it met.
func audit(t *testing.T, dir string, good *Journal) error {
	j, err := Open(dir)
	if err != nil {
		return err
	}
	defer func() { check(j.closeFiles()) }()
	var errs []error
	for i := range good.Size() {
		record, readErr := j.Read(i)
		proof, proofErr := j.ProveRecord(i, good.Size())
		if readErr == nil && !bytes.Equal(record, must(good.Read(i))) ||
			proofErr == nil && !slices.Equal(proof, must(good.ProveRecord(i, good.Size()))) {
			t.Fatalf("record %d or its proof was served damaged", i)
		}
		errs = append(errs, readErr, proofErr)
	}
	return errors.Join(errs...)
}

func TestDamageToSyncedDataIsReportedWithItsFile(t *testing.T) {
	t.Parallel()
	good := journalWith(t, samples(5))
	check(good.Sync())
	files, dir := capture(good), t.TempDir()
	check(audit(t, files.write(dir), good))
	for name, data := range files {
		wantNamed := func(what string, at int) {
			err := audit(t, dir, good)
			if corrupt, ok := errors.AsType[*CorruptError](err); !ok || filepath.Base(corrupt.File) != name {
				t.Fatalf("%s %s at %d: got %v", name, what, at, err)
			}
		}
		for at := range data {
			flipped := slices.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			files.with(name, flipped).write(dir)
			wantNamed("flipped", at)
			files.with(name, data[:at]).write(dir)
			wantNamed("cut", at)
		}
		check(os.Remove(filepath.Join(files.write(dir), name)))
		wantNamed("removed", 0)
	}
}

func TestNewerFormat(t *testing.T) {
	t.Parallel()
	files := capture(journalWith(t, samples(5)))
	for name, data := range files {
		newer := files.with(name, slices.Concat(header(name, format+1), data[headerBytes:]))
		if _, err := Open(newer.write(t.TempDir())); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%s: got %v, want ErrNewerFormat", name, err)
		}
	}
}

func TestFailedWriteStopsWriting(t *testing.T) {
	t.Parallel()
	j := must(Open(t.TempDir()))
	check(j.hashes.Close())
	if _, err := j.Append(0, samples(2)); err == nil || j.Size() != 0 {
		t.Fatalf("got %v and size %d, want an error and nothing appended", err, j.Size())
	}
	if _, err := j.Append(0, nil); err == nil || j.Sync() == nil || j.Close() == nil {
		t.Error("the failure was forgotten")
	}
}
