package assess

import (
	"path"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/forecast"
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

// A summarizer turns the findings of a finished walk into an assessment, and
// quotes the line with its credentials masked.
type summarizer struct {
	*findings
	line string
	// file is nil if the line did not parse, or the walk gave up.
	file  *syntax.File
	words []found[*syntax.Word] // the words of file, collected on first use
	// textRuns is as in walker, and visible as in recorder.
	textRuns bool
	visible  []string
}

func (s *summarizer) assessment() forecast.Assessment {
	a := forecast.Assessment{
		Effects: s.effects.Names(), Opaque: s.isOpaque, Irreversible: s.irreversible, Reason: s.reason,
	}
	if s.isOpaque {
		a.UnresolvedBP = wholeBP
	} else if s.effects&table.Unknown != 0 {
		a.UnresolvedBP = max(1, min(wholeBP, int64(s.unresolvedParts*wholeBP/max(1, s.parts))))
	}
	for _, p := range s.programs {
		a.Programs = append(a.Programs, p.value)
	}
	slices.Sort(a.Programs)
	a.Targets = slices.Grow(a.Targets, len(s.targets))
	for _, t := range s.targets {
		a.Targets = append(a.Targets, t.value)
	}
	return a
}

// quote fills in the summary, and the parts while they fit, the most useful first.
func (s *summarizer) quote(a *forecast.Assessment, hazardParts []span) {
	a.Summary, a.SummaryCut, a.SummaryMasked = excerpt(s.line, span{End: len(s.line)}, maxSummaryBytes, s.maskable)
	room := maxQuotedBytes - s.namesBytes - encodedSize(a.Summary)
	whole := len(strings.TrimSpace(s.line))
	quoted := map[span]string{}
	quote := func(part span, key string) string {
		if part.End <= part.Start || part.End-part.Start >= whole || room <= 0 {
			return ""
		}
		text, ok := quoted[part]
		if !ok {
			var cut bool
			if text, cut, _ = excerpt(s.line, part, maxPartBytes, s.maskable); cut {
				text += "…"
			}
			quoted[part] = text
		}
		room -= encodedSize(text) + encodedSize(key) + 10
		return text
	}
	add := func(key string, part span) {
		if text := quote(part, key); text != "" {
			if a.Parts == nil {
				a.Parts = map[string]string{}
			}
			a.Parts[key] = text
		}
	}
	for i, part := range hazardParts {
		a.Hazards[i].Part = quote(part, a.Hazards[i].Name)
	}
	for _, e := range s.effectParts {
		for _, name := range e.value.Names() {
			add("effect:"+name, e.part)
		}
	}
	for _, p := range s.programs {
		add("program:"+p.value, p.part)
	}
	for i, t := range s.targets {
		if t.value.Access != forecast.AccessRead {
			a.Targets[i].Part = quote(t.part, "")
		}
	}
}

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

// maskable picks the pieces of a suspected credential that are certainly not code.
// Otherwise a line could hide a command from its approver by disguising it as a password.
func (s *summarizer) maskable(secret span) []span {
	// This prefix cannot contain a second word, an operator or a substitution.
	head := secret
	if i := strings.IndexAny(s.line[secret.Start:secret.End], " \t\r\n;|&<>()$`'\"\\"); i >= 0 {
		head.End = head.Start + i
	}
	if head.End > head.Start && s.acts(s.line[head.Start:head.End]) {
		return nil
	}
	word := s.wordAt(secret.Start)
	// Text inside a longer word may be a program for an interpreter.
	mayBeCode := s.effects&(table.Interpreter|table.Unknown) != 0 && word != nil && int(word.Pos().Offset())+1 < secret.Start
	if word != nil && !s.textRuns && !mayBeCode {
		return literalPieces(word.Parts, secret)
	}
	if head.End == head.Start || strings.HasPrefix(s.line[head.End:], "(") {
		return nil
	}
	return []span{head}
}

// acts reports whether word is a program or subcommand, or begins something that is acted on.
func (s *summarizer) acts(word string) bool {
	name, subcommand := path.Base(word), "."+word
	return slices.ContainsFunc(s.programs, func(p found[string]) bool { return p.value == name || strings.HasSuffix(p.value, subcommand) }) ||
		slices.ContainsFunc(s.visible, func(text string) bool { return strings.HasPrefix(text, word) })
}

// wordAt returns the innermost word at an offset in the line, or nil.
func (s *summarizer) wordAt(offset int) *syntax.Word {
	if s.file == nil {
		return nil
	}
	if s.words == nil {
		syntax.Walk(s.file, func(n syntax.Node) bool {
			if word, ok := n.(*syntax.Word); ok {
				s.words = append(s.words, found[*syntax.Word]{word, spanOf(word)})
			}
			return true
		})
		slices.SortStableFunc(s.words, func(a, b found[*syntax.Word]) int { return a.part.Start - b.part.Start })
	}
	const maxInnerWords = 64
	after := sort.Search(len(s.words), func(i int) bool { return s.words[i].part.Start > offset })
	for _, candidate := range slices.Backward(s.words[max(0, after-maxInnerWords):after]) {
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
