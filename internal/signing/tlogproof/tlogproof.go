// Package tlogproof writes and reads the C2SP tlog-proof text of a receipt.
package tlogproof

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/tlog"
)

const proofStart = "c2sp.org/tlog-proof@v1\nindex "

// hashLineBytes is a hash in base64, and a newline.
const hashLineBytes = 45

// Format returns the tlog-proof text for the record at index, from its inclusion proof, leaf
// upward, and the checkpoint's Note.
func Format[Hash ~[32]byte](index int64, hashes []Hash, note string) string {
	var text strings.Builder
	text.Grow(len(proofStart) + 22 + hashLineBytes*len(hashes) + len(note))
	text.WriteString(proofStart + strconv.FormatInt(index, 10) + "\n")
	line := [hashLineBytes]byte{hashLineBytes - 1: '\n'}
	for _, hash := range hashes {
		raw := [32]byte(hash)
		base64.StdEncoding.Encode(line[:], raw[:])
		text.Write(line[:])
	}
	text.WriteByte('\n')
	text.WriteString(note)
	return text.String()
}

// An Inclusion is a parsed tlog-proof.
type Inclusion struct {
	Index uint64
	Path  tlog.RecordProof
	Note  string
}

// Parse reads a tlog-proof. It has a fast path for the form that Format writes, since a client
// parses one for every action, and falls back to the library for any other.
func Parse(text string) (Inclusion, error) {
	if p, ok := parsePlain(text); ok {
		return p, nil
	}
	var p proof.TLogProof
	err := p.Unmarshal([]byte(text))
	path := make(tlog.RecordProof, len(p.Hashes))
	for i, hash := range p.Hashes {
		path[i] = hash
	}
	return Inclusion{p.Index, path, string(p.Checkpoint)}, err
}

func parsePlain(text string) (p Inclusion, ok bool) {
	rest, ok := strings.CutPrefix(text, proofStart)
	digits, rest, _ := strings.Cut(rest, "\n")
	index, err := strconv.ParseUint(digits, 10, 64)
	if !ok || err != nil || !strings.HasSuffix(rest, "\n") || strings.Contains(rest, "\r") {
		return p, false
	}
	p.Index, p.Path = index, make(tlog.RecordProof, 0, min(max(strings.Index(rest, "\n\n"), 0)/hashLineBytes+1, 64))
	for {
		var line string
		if line, rest, _ = strings.Cut(rest, "\n"); line == "" {
			p.Note = rest
			return p, true
		}
		var raw [33]byte
		if len(line) != hashLineBytes-1 {
			return p, false
		}
		if n, err := base64.StdEncoding.Decode(raw[:], []byte(line)); err != nil || n != tlog.HashSize {
			return p, false
		}
		p.Path = append(p.Path, tlog.Hash(raw[:tlog.HashSize]))
	}
}
