//go:build manual

package manual

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/server/dev"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A step is a command of a page. In a transcript it has the output that follows it.
type step struct {
	command, output string
	inTranscript    bool
}

var block = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")

func steps(t *testing.T, page string, languages ...string) (found []step) {
	for _, match := range block.FindAllStringSubmatch(page, -1) {
		language, text := match[1], match[2]
		switch {
		case !strings.Contains(strings.Join(languages, " "), language):
		case language == "sh":
			for _, command := range statements(t, text) {
				found = append(found, step{command: command})
			}
		default:
			for _, exchange := range strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\n$ ")[1:] {
				command, output, _ := strings.Cut(exchange+"\n", "\n")
				found = append(found, step{command, output, true})
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("there are no commands in:\n%s", page)
	}
	return found
}

func statements(t *testing.T, script string) (commands []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	check(t, err)
	for _, statement := range file.Stmts {
		commands = append(commands, script[statement.Pos().Offset():statement.End().Offset()])
	}
	return commands
}

var placeholder = regexp.MustCompile(`<(\w+)>`)

// pattern reads "…" as any text in a line or, alone, as any lines. A placeholder
// such as <id> stands for a word that later commands use.
func pattern(output string) *regexp.Regexp {
	var expression string
	for line := range strings.Lines(output) {
		if line == "…\n" {
			expression += `(?:.*\n)*?`
		} else {
			expression += placeholder.ReplaceAllString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"), `(?P<$1>\w+)`)
		}
	}
	return regexp.MustCompile(`\A` + expression + `\n*\z`)
}

// keepOffTheUsualPorts makes the development cluster's folder beforehand, since
// it keeps its ports and this machine may run another.
func (s *shell) keepOffTheUsualPorts() {
	s.run(fmt.Sprintf("cainnode dev --port %d &", testcluster.ReservePorts(s.t, dev.Ports)), pattern("…\nready\n"))
	s.must("kill $! && wait $!")
}

const install = "go install ./cmd/..."

func TestTutorial(t *testing.T) {
	if confine.ABI() == 0 {
		t.Fatal("the tutorial shows Landlock at work, which this system lacks")
	}
	s := newShell(t)
	var words []string
	for _, step := range steps(t, read(t, root+"docs/guides/tutorial.md"), "sh", "console") {
		command := strings.NewReplacer(words...).Replace(step.command)
		if !step.inTranscript || command == install {
			if s.must(command); command == install {
				s.keepOffTheUsualPorts()
			}
			continue
		}
		want := pattern(strings.NewReplacer(words...).Replace(step.output))
		output, succeeded := s.run(command, want)
		match := want.FindStringSubmatch(output)
		if match == nil || !succeeded && step.output == "" {
			t.Fatalf("$ %s\n%s\nwant:\n%s", command, output, step.output)
		}
		for i, name := range want.SubexpNames()[1:] {
			words = append(words, "<"+name+">", match[i+1])
		}
	}
}
