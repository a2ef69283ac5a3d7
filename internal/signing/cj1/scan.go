package cj1

import (
	"bytes"
	"math/bits"
	"strconv"
	"unicode/utf8"
)

// plain marks the bytes that stand for themselves in a string, and are ASCII.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// escapes has the canonical escape of each ASCII byte that is not plain.
var escapes = func() (table [utf8.RuneSelf]string) {
	const hex = "0123456789abcdef"
	for c := range ' ' {
		table[c] = `\u00` + hex[c>>4:c>>4+1] + hex[c&15:c&15+1]
	}
	table['\b'], table['\t'], table['\n'], table['\f'], table['\r'], table['"'], table['\\'] = `\b`, `\t`, `\n`, `\f`, `\r`, `\"`, `\\`
	return table
}()

// unescaped has the byte that each canonical escape of two bytes stands for, by its second.
var unescaped = [256]byte{'b': '\b', 't': '\t', 'n': '\n', 'f': '\f', 'r': '\r', '"': '"', '\\': '\\'}

// surelyCanonical reports that text is CJ1, nested at most depth deep. Nearly all that CAIN
// reads is, and checking that costs a fifth as much as canonicalising it. False is
// inconclusive: a key that is not plain ASCII is enough to cause it.
func surelyCanonical(text []byte, depth int) bool { return skipValue(text, 0, depth) == len(text) }

// The skip functions return the offset after what begins at i, or inconclusive if it may not
// be canonical.
const inconclusive = -1

func skipValue(text []byte, i, depth int) int {
	if i >= len(text) {
		return inconclusive
	}
	switch c := text[i]; {
	case c == '"':
		return skipString(text, i)
	case c == '{' && depth > 0:
		return skipMembers(text, i, '}', depth-1)
	case c == '[' && depth > 0:
		return skipMembers(text, i, ']', depth-1)
	case c == '-' || isDigit(c):
		return skipNumber(text, i)
	}
	for _, literal := range [...]string{"true", "false", "null"} {
		if bytes.HasPrefix(text[i:], []byte(literal)) {
			return i + len(literal)
		}
	}
	return inconclusive
}

func skipMembers(text []byte, i int, closer byte, depth int) int {
	if i+1 < len(text) && text[i+1] == closer {
		return i + 2
	}
	var last []byte
	for {
		if i++; closer == '}' {
			end := skipPlain(text, i+1)
			if end+1 >= len(text) || text[i] != '"' || text[end] != '"' || text[end+1] != ':' || last != nil && bytes.Compare(last, text[i+1:end]) >= 0 {
				return inconclusive
			}
			last, i = text[i+1:end], end+2
		}
		if i = skipValue(text, i, depth); i == inconclusive || i == len(text) {
			return inconclusive
		} else if text[i] == closer {
			return i + 1
		} else if text[i] != ',' {
			return inconclusive
		}
	}
}

// skipPlain takes eight bytes at a time, since most strings are long digests.
func skipPlain[T string | []byte](text T, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		b := text[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A high bit shows a byte that is not ASCII, is below a space, or is a quote or a backslash.
		// A subtraction borrows only at such a byte, so the lowest bit is exact.
		if found := (w | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && plain[text[i]] {
		i++
	}
	return i
}

func skipString(text []byte, i int) int {
	for i++; ; {
		if i = skipPlain(text, i); i >= len(text) {
			return inconclusive
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(text) && unescaped[text[i+1]] != 0:
			i += 2
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(text[i:])
			if i += size; r == utf8.RuneError {
				return inconclusive
			}
		default:
			return inconclusive
		}
	}
}

func skipNumber(text []byte, i int) int {
	first := i
	if text[i] == '-' {
		first++
	}
	end := first
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	if end == first || text[first] == '0' && end > i+1 {
		return inconclusive
	}
	if end-first > 15 {
		if n, err := strconv.ParseInt(string(text[first:end]), 10, 64); err != nil || n > MaxInt {
			return inconclusive
		}
	}
	return end
}
