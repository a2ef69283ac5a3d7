package llm

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestEventsPassWholeHoweverTheyAreSplit(t *testing.T) {
	events := []string{"event: a\ndata: 1\n\n", "data: omit\n\n", "data: 2\r\n\r\n", ": note\n\n"}
	text := []byte(strings.Join(events, "") + "data: unfinished\r\n")
	for size := 1; size <= len(text); size++ {
		var got []byte
		e := eventWriter{write: func(p []byte) { got = append(got, p...) }, omit: func(event []byte) bool { return string(event) == events[1] }}
		for piece := range slices.Chunk(text, size) {
			if e.Write(piece); len(got) > 0 && !bytes.HasSuffix(got, []byte("\n\n")) && !bytes.HasSuffix(got, []byte("\r\n\r\n")) {
				t.Fatalf("in pieces of %d, the client got %q", size, got)
			}
		}
		if e.cut([]byte("end")); string(got) != events[0]+events[2]+events[3]+"end" {
			t.Fatalf("in pieces of %d, the client got %q", size, got)
		}
	}
}

func TestALongEventPassesInConstantMemory(t *testing.T) {
	var passed int
	var last []byte
	e := eventWriter{write: func(p []byte) { passed += len(p) }}
	piece := bytes.Repeat([]byte("x"), chunkBytes)
	for range 1000 {
		e.Write(piece)
	}
	if cap(e.held) > 2*maxHeldBack || passed+len(e.held) != 1000*chunkBytes {
		t.Errorf("%d bytes passed, with a buffer of %d", passed, cap(e.held))
	}
	e.write = func(p []byte) { last = append(last, p...) }
	if e.cut([]byte("end")); string(last) != "\n\nend" {
		t.Errorf("the cut is %q", last)
	}
}
