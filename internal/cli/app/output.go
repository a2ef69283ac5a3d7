package app

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Sanitize makes untrusted text safe to print on one line of a terminal. Controls,
// escapes, bidi marks, invisible characters and invalid UTF-8 are escaped.
func Sanitize(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if needsEscape(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func needsEscape(r rune) bool {
	return !unicode.IsGraphic(r) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}

// SanitizeLines is Sanitize, but keeps line feeds.
func SanitizeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Sanitize(line)
	}
	return strings.Join(lines, "\n")
}

// A Style is the parameter of a terminal's SGR sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Styled is text that Printf and Table colour when they write to a terminal.
type Styled struct {
	Style Style
	Text  string
}

// Of returns text in this style.
func (s Style) Of(text string) Styled { return Styled{s, text} }

func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

func colorize(w io.Writer, style Style, text string) string {
	if style == Plain || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !isTerminal(w) {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// sanitizedArg formats its value as the verb asks, and then sanitizes it.
type sanitizedArg struct {
	w     io.Writer
	value any
}

func (arg sanitizedArg) Format(f fmt.State, verb rune) {
	value, style := unstyle(arg.value)
	fmt.Fprint(f, colorize(arg.w, style, Sanitize(fmt.Sprintf(fmt.FormatString(f, verb), value))))
}

func unstyle(value any) (any, Style) {
	if styled, ok := value.(Styled); ok {
		return styled.Text, styled.Style
	}
	return value, Plain
}

func printSanitized(w io.Writer, format string, args []any) {
	wrapped := make([]any, len(args))
	for i, arg := range args {
		wrapped[i] = sanitizedArg{w, arg}
	}
	fmt.Fprintf(w, format, wrapped...)
}

// Printf prints to standard output. Every argument is sanitized, line feeds
// included, so only the format can lay out text. A Styled argument is coloured.
func (a *App) Printf(format string, args ...any) { printSanitized(a.Stdout, format, args) }

// Notef is Printf on standard error, for whatever is not the command's result.
func (a *App) Notef(format string, args ...any) { printSanitized(a.Stderr, format, args) }

// Warnf prints one line of warning on standard error.
func (a *App) Warnf(format string, args ...any) {
	a.Notef("%s %s\n", Yellow.Of("cainctl: warning:"), fmt.Sprintf(format, args...))
}

// Table prints aligned columns under a header, if there is one. Cells are
// formatted with %v and sanitized, and may be Styled.
func (a *App) Table(header []string, rows [][]any) {
	var cells [][]Styled
	var widths []int
	add := func(row []any) {
		line := make([]Styled, len(row))
		for i, cell := range row {
			value, style := unstyle(cell)
			line[i] = style.Of(Sanitize(fmt.Sprint(value)))
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(line[i].Text))
		}
		cells = append(cells, line)
	}
	if len(header) > 0 {
		titles := make([]any, len(header))
		for i, title := range header {
			titles[i] = Bold.Of(title)
		}
		add(titles)
	}
	for _, row := range rows {
		add(row)
	}
	out := bufio.NewWriter(a.Stdout)
	defer out.Flush()
	for _, line := range cells {
		var b strings.Builder
		for i, cell := range line {
			b.WriteString(colorize(a.Stdout, cell.Style, cell.Text))
			b.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell.Text)+2))
		}
		fmt.Fprintln(out, strings.TrimRight(b.String(), " "))
	}
}

// OnTerminal reports whether standard output is a terminal.
func (a *App) OnTerminal() bool { return isTerminal(a.Stdout) }

// Aside returns where to print what a person must see before confirming: a itself,
// or under --json an App that prints to standard error.
func (a *App) Aside() *App {
	if a.JSON {
		return &App{Stdout: a.Stderr, Stderr: a.Stderr}
	}
	return a
}
