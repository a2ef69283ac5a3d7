package scan

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A boundary is the strongest punctuation before a word.
type boundary uint8

const (
	boundaryNone boundary = iota
	boundaryClause
	boundaryLine
	boundarySentence
)

// A word is a run of letters and digits in lower case, without accents. Each
// Chinese, Japanese or Korean character is a word, as is each of "<|[".
type word struct {
	text     []byte // valid until the next word
	boundary boundary
}

const (
	maxWordBytes     = 48
	maxExpansion     = 8 // bytes that one character may decompose to
	maxInvisibleRun  = 5 // emoji need up to two in a row, and a regional flag's tags are counted separately
	maxFlagTags      = 7
	maxSplitWords    = 2 // pasted text has an occasional zero-width space
	blackFlag        = 0x1F3F4
	softHyphen       = 0xAD
	firstIdeographic = 0x2E80
)

// lookAlikes maps lower-case Cyrillic and Greek letters to the Latin ones that they, or their capitals, resemble.
var lookAlikes = func() (table [0x530]byte) {
	const latin = "abekmhopctyxijsdqwabeikvoptux"
	for i, r := range []rune("авекмнорстухіјѕԁԛԝαβεικνορτυχ") {
		table[r] = latin[i]
	}
	return table
}()

type splitter struct {
	emit        func(word)
	word        word
	obfuscation string

	stop                   bool // the last character ends a sentence if a space follows
	latin, cyrillic, other int  // letters of the word: ASCII, Cyrillic look-alikes, and the rest
	invisible, flagTags    int
	splitWords             int
}

// split calls emit with each word of text, and names the obfuscation that the text uses, if any.
func split(text string, emit func(word)) string {
	s := splitter{emit: emit, word: word{boundary: boundarySentence}}
	for i, r := range text {
		if r < utf8.RuneSelf {
			s.visible(r)
		} else if isInvisible(r) {
			s.hidden(r)
		} else if parts := norm.NFKD.PropertiesString(text[i:]).Decomposition(); parts != nil && len(parts) <= maxExpansion {
			for _, part := range string(parts) {
				s.visible(part)
			}
		} else {
			s.visible(r)
		}
	}
	s.end(boundaryNone)
	return s.obfuscation
}

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func (s *splitter) hidden(r rune) {
	tag := r >= 0xE0000 && r <= 0xE007F
	if tag && s.flagTags > 0 && r != 0xE0020 {
		s.flagTags--
		return
	}
	if s.latin > 0 && r != softHyphen && r != '\uFE0F' {
		s.splitWords++
	}
	s.invisible++
	if tag || r == '\u202D' || r == '\u202E' || s.invisible > maxInvisibleRun {
		s.obfuscation = causeHidden
	}
}

func (s *splitter) visible(r rune) {
	stop := s.stop
	s.invisible, s.flagTags, s.stop = 0, 0, false
	switch {
	case r >= firstIdeographic && unicode.IsLetter(r), r == '<', r == '|', r == '[':
		s.end(boundaryNone)
		s.word.text = utf8.AppendRune(s.word.text, r)
		s.end(boundaryNone)
	case unicode.IsLetter(r), unicode.IsDigit(r):
		s.letter(unicode.ToLower(r))
	case r > utf8.RuneSelf && unicode.IsMark(r):
	case r == '。', stop && unicode.IsSpace(r):
		s.end(boundarySentence)
	case r == '\n', r == '\r':
		s.end(boundaryLine)
	case r == '.', r == '!', r == '?':
		s.stop = true
		s.end(boundaryClause)
	case r == blackFlag:
		s.flagTags = maxFlagTags
		s.end(boundaryNone)
	case r == ' ', !strings.ContainsRune(",;:\"“„(>]*#", r):
		s.end(boundaryNone)
	default:
		s.end(boundaryClause)
	}
}

// letter folds look-alikes in every word, so rules written in Cyrillic fold the same way.
func (s *splitter) letter(r rune) {
	switch {
	case r >= 'a' && r <= 'z':
		s.latin++
	case int(r) < len(lookAlikes) && lookAlikes[r] != 0:
		if unicode.Is(unicode.Cyrillic, r) {
			s.cyrillic++
		}
		r = rune(lookAlikes[r])
	default:
		s.other++
	}
	if len(s.word.text) < maxWordBytes {
		s.word.text = utf8.AppendRune(s.word.text, r)
	}
}

func (s *splitter) end(next boundary) {
	if len(s.word.text) == 0 {
		s.word.boundary = max(s.word.boundary, next)
		return
	}
	if s.splitWords > maxSplitWords {
		s.obfuscation = causeHidden
	} else if s.latin > 1 && s.cyrillic > 0 && s.other == 0 {
		s.obfuscation = causeLookAlike
	}
	s.emit(s.word)
	s.word = word{s.word.text[:0], next}
	s.latin, s.cyrillic, s.other = 0, 0, 0
}

// hash continues the 64-bit FNV-1a hash h over text.
func hash(h uint64, text []byte) uint64 {
	for _, b := range text {
		h = (h ^ uint64(b)) * hashPrime
	}
	return h
}

const hashStart, hashPrime = 14695981039346656037, 1099511628211

// join hashes an ordered pair of hashes.
func join(a, b uint64) uint64 { return (a*hashPrime + 1) ^ b }
