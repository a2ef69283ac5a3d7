package journal

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
)

// Most of what a dictionary cannot predict is digests, keys and signatures, which records spell in
// hexadecimal or base64. toBinary replaces each, with its prefix, by a mark and its raw bytes. A byte
// of the text itself that could be taken for a mark follows an escapeMark; UTF-8 has none.
const (
	escapeMark = 0xFC
	firstMark  = 0xFD
)

// A spelling is a kind of value. Its mark is firstMark plus its index in spellings.
type spelling struct {
	prefix        string
	colon         int // its index in prefix
	bytes, digits int
	encode        func(out, raw []byte) []byte
	decode        func(out, digits []byte) ([]byte, error)
}

func encodeBase64(out, raw []byte) []byte { return base64.StdEncoding.AppendEncode(out, raw) }
func decodeBase64(out, digits []byte) ([]byte, error) {
	return base64.StdEncoding.AppendDecode(out, digits)
}

var spellings = [...]spelling{
	{"sha256:", 6, 32, 64, hex.AppendEncode, hex.AppendDecode},
	{"ed25519:", 7, 32, 44, encodeBase64, decodeBase64},
	{`"sig":"`, 5, 64, 88, encodeBase64, decodeBase64},
}

func toBinary(out, text []byte) []byte {
	var raw, again []byte
	copied := 0
	for at := 0; at < len(text); at++ {
		if b := text[at]; b >= escapeMark {
			out, copied = append(append(out, text[copied:at]...), escapeMark), at
			continue
		} else if b != ':' {
			continue
		}
		for i := range spellings {
			s := &spellings[i]
			start := at - s.colon
			end := start + len(s.prefix) + s.digits
			if start < copied || end > len(text) || text[start] != s.prefix[0] || string(text[start:end-s.digits]) != s.prefix {
				continue
			}
			// Decoders also take spellings that their encoders never give, such as capitals.
			digits := text[end-s.digits : end]
			raw, _ = s.decode(raw[:0], digits)
			if again = s.encode(again[:0], raw); len(raw) == s.bytes && bytes.Equal(again, digits) {
				out = append(append(append(out, text[copied:start]...), byte(firstMark+i)), raw...)
				copied, at = end, end-1
				break
			}
		}
	}
	return append(out, text[copied:]...)
}

func fromBinary(data []byte) (text []byte, ok bool) {
	text = make([]byte, 0, len(data)*3/2)
	for {
		at := 0
		for at < len(data) && data[at] < escapeMark {
			at++
		}
		if text = append(text, data[:at]...); at == len(data) {
			return text, true
		}
		mark, rest := data[at], data[at+1:]
		switch {
		case mark == escapeMark && len(rest) > 0:
			text, data = append(text, rest[0]), rest[1:]
		case mark >= firstMark && len(rest) >= spellings[mark-firstMark].bytes:
			s := &spellings[mark-firstMark]
			text, data = s.encode(append(text, s.prefix...), rest[:s.bytes]), rest[s.bytes:]
		default:
			return nil, false
		}
	}
}
