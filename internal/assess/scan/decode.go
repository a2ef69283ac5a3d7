package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"html"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const minEncodedBytes = 16

var urlSafe = strings.NewReplacer("-", "+", "_", "/")

// decode returns the text that is encoded in text: the lines that contain escapes,
// unescaped, and the runs of base64 or hex that decode to prose.
func decode(text string) string {
	var out []byte
	for line := range strings.Lines(text) {
		if strings.ContainsAny(line, `%\&`) {
			if plain := html.UnescapeString(unescape(line)); plain != line {
				out = append(out, plain...)
			}
		}
	}
	wrapped := false // the last run ended its line, so the next one may continue its last word
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		for run := range strings.FieldsFuncSeq(line, outsideBase64) {
			if len(run) < minEncodedBytes && !wrapped {
				continue
			}
			plain := decodeRun(run)
			if plain != nil && !wrapped {
				out = append(out, '\n')
			}
			out = append(out, plain...)
			wrapped = plain != nil && strings.HasSuffix(line, run)
		}
	}
	return string(out)
}

func outsideBase64(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '/' || r > '9') && r != '+' && r != '-' && r != '_'
}

// decodeRun returns nil unless run encodes printable text.
func decodeRun(run string) []byte {
	plain, err := hex.DecodeString(strings.TrimPrefix(run, "0x"))
	if err != nil {
		plain, err = base64.RawStdEncoding.DecodeString(urlSafe.Replace(run))
	}
	if err != nil || !utf8.Valid(plain) || bytes.ContainsFunc(plain, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return nil
	}
	return plain
}

// unescape resolves %41, \x41, \u0041 and \n, and leaves malformed escapes as they are.
func unescape(s string) string {
	out := make([]byte, 0, len(s))
	for s != "" {
		if s[0] == '%' && len(s) >= 3 {
			if decoded, err := hex.AppendDecode(out, []byte(s[1:3])); err == nil {
				out, s = decoded, s[3:]
				continue
			}
		}
		if s[0] == '\\' {
			if r, multibyte, rest, err := strconv.UnquoteChar(s, '"'); err == nil {
				if s = rest; multibyte {
					out = utf8.AppendRune(out, r)
				} else {
					out = append(out, byte(r))
				}
				continue
			}
		}
		out, s = append(out, s[0]), s[1:]
	}
	return string(out)
}
