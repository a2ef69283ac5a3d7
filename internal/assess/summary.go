package assess

import (
	"path"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/assess/table"
)

const (
	maxSummaryBytes = 1024
	maxPartBytes    = 200
	// lookahead is how far past an excerpt's end a credential is followed, so
	// that one which straddles the end is still recognised.
	lookahead = 1024
	masked    = "***"
)

type span = mask.Span

// excerpt quotes at most limit bytes of a part of text, with credentials
// masked. If narrow is set, it picks the pieces of a credential that may be hidden.
func excerpt(text string, part span, limit int, narrow func(span) []span) (quoted string, cut, hidden bool) {
	end := min(part.End, part.Start+4*limit)
	var out strings.Builder
	at := part.Start
	for _, secret := range mask.Find(text[part.Start:min(part.End, end+lookahead)]) {
		pieces := []span{{Start: secret.Start + part.Start, End: secret.End + part.Start}}
		if pieces[0].Start >= end || out.Len()+pieces[0].Start-at >= limit {
			break
		}
		if narrow != nil {
			pieces = narrow(pieces[0])
		}
		for _, piece := range pieces {
			if piece.Start >= at && piece.Start < end {
				out.WriteString(text[at:piece.Start])
				out.WriteString(masked)
				at, hidden = piece.End, true
			}
		}
	}
	if quoted = text[min(at, end):end]; hidden {
		quoted = out.String() + quoted
	}
	quoted = strings.ToValidUTF8(quoted, "\uFFFD")
	if len(quoted) <= limit {
		return quoted, max(at, end) < part.End, hidden
	}
	for !utf8.RuneStart(quoted[limit]) {
		limit--
	}
	return quoted[:limit], true, hidden
}

// maskable picks the pieces of a supposed credential that are surely not code.
// Otherwise a line could hide a command from its approver by dressing it as a password.
func (w *walker) maskable(secret span) []span {
	// This much of it cannot hold a second word, an operator or a substitution.
	head := secret
	if i := strings.IndexAny(w.line[secret.Start:secret.End], " \t\r\n;|&<>()$`'\"\\"); i >= 0 {
		head.End = head.Start + i
	}
	if head.End > head.Start && w.acts(w.line[head.Start:head.End]) {
		return nil
	}
	word := w.wordAt(secret.Start)
	// Text inside a longer word may be a program for an interpreter.
	mayBeCode := w.effects&(table.Interpreter|table.Unknown) != 0 && word != nil && int(word.Pos().Offset())+1 < secret.Start
	if word != nil && !w.textRuns && !mayBeCode {
		return literalPieces(word.Parts, secret)
	}
	if head.End == head.Start || strings.HasPrefix(w.line[head.End:], "(") {
		return nil
	}
	return []span{head}
}

// acts reports whether word is a program or subcommand, or begins something that is acted on.
func (w *walker) acts(word string) bool {
	name, subcommand := path.Base(word), "."+word
	return slices.ContainsFunc(w.programs, func(p found[string]) bool { return p.value == name || strings.HasSuffix(p.value, subcommand) }) ||
		slices.ContainsFunc(w.acted, func(text string) bool { return strings.HasPrefix(text, word) })
}

func (w *walker) keepVisible(text string) {
	if len(w.acted) < 2*maxTargets {
		w.acted = append(w.acted, text)
	}
}

// wordAt returns the innermost word at an offset in the line, or nil.
func (w *walker) wordAt(offset int) *syntax.Word {
	if w.file == nil || w.gaveUp {
		return nil
	}
	if w.words == nil {
		syntax.Walk(w.file, func(n syntax.Node) bool {
			if word, ok := n.(*syntax.Word); ok {
				w.words = append(w.words, found[*syntax.Word]{word, spanOf(word)})
			}
			return true
		})
		slices.SortStableFunc(w.words, func(a, b found[*syntax.Word]) int { return a.part.Start - b.part.Start })
	}
	const maxInnerWords = 64
	after := sort.Search(len(w.words), func(i int) bool { return w.words[i].part.Start > offset })
	for _, candidate := range slices.Backward(w.words[max(0, after-maxInnerWords):after]) {
		if offset < candidate.part.End {
			return candidate.value
		}
	}
	return nil
}

func literalPieces(parts []syntax.WordPart, within span) (pieces []span) {
	for _, part := range parts {
		at := spanOf(part)
		switch part := part.(type) {
		case *syntax.DblQuoted:
			pieces = append(pieces, literalPieces(part.Parts, within)...)
			continue
		case *syntax.SglQuoted:
			at = span{Start: at.Start + 1, End: at.End - 1}
		case *syntax.Lit:
		default:
			continue
		}
		if at = (span{Start: max(at.Start, within.Start), End: min(at.End, within.End)}); at.Start < at.End {
			pieces = append(pieces, at)
		}
	}
	return pieces
}

func spanOf(n syntax.Node) span {
	return span{Start: int(n.Pos().Offset()), End: int(n.End().Offset())}
}
