package highwater

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func open(t *testing.T, path string) *File {
	f, err := Open(path)
	check(t, err)
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMarksOnlyRiseAndOutliveTheProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "marks")
	f := open(t, path)
	defer f.Close()
	high := Own{Mark{3, Position{3, 7}}, 2, Position{3, 9}}
	check(t, f.Raise(high))
	check(t, f.Raise(Own{Mark{2, Position{2, 50}}, 1, Position{2, 60}}))
	for i := range uint64(20) {
		check(t, f.RaisePeer(fmt.Sprint("n", i), Mark{1, Position{1, i}}))
	}
	check(t, f.RaisePeer("n19", Mark{}))

	again := open(t, path)
	defer again.Close()
	if again.Own() != high || again.Peer("n19").Committed.Index != 19 || again.Peer("n6").Committed.Index != 6 || again.Peer("n5") != (Mark{}) {
		t.Errorf("got %+v", again.contents)
	}
	check(t, again.ForgetLast())
	if high.Last = (Position{}); again.Own() != high {
		t.Errorf("got %+v", again.Own())
	}
}

func TestEveryByteIsChecked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "marks")
	check(t, open(t, path).Close())
	data, err := os.ReadFile(path)
	if check(t, err); len(data) > 512 {
		t.Fatalf("%d bytes are more than a disk writes at once", len(data))
	}
	for i := range data {
		data[i] ^= 1
		for _, damaged := range [][]byte{data, data[:i]} {
			if err := new(contents).decode(path, damaged); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("byte %d: %v", i, err)
			}
		}
		data[i] ^= 1
	}
}
