//go:build manual

package manual

import (
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var installed = flag.String("installed", "", "the `folders`, separated as in PATH, that each have a cainctl and a cainnode to run the README's examples")

// examples are the README's first three sections, each with a check of what it promises.
var examples = []struct {
	title   string
	promise func(*company)
}{
	{"Guard a coding agent", (*company).theHookGuards},
	{"Cap model spend", func(c *company) { c.spend("any text", 10) }},
	{"Run a cluster", (*company).theClusterSurvivesACrash},
}

// readme returns the text before the README's first section, and the sections.
func readme(t *testing.T) (introduction string, sections []string) {
	parts := strings.Split(read(t, root+"README.md"), "\n## ")
	return parts[0], parts[1:]
}

func TestReadme(t *testing.T) {
	s := newShell(t)
	introduction, sections := readme(t)
	for _, step := range steps(t, introduction, "sh") {
		switch step.command {
		case "make test":
			s.must("make --dry-run test") // .ci/run runs it whole
		case "make demo":
			demo := regexp.MustCompile(`(?m)^ +`).ReplaceAllString(s.must(step.command), "")
			for _, shown := range steps(t, read(t, root+"README.md"), "text") {
				if text := "$ " + shown.command + "\n" + shown.output; !strings.Contains(demo, text) {
					t.Errorf("the demo does not show\n%s\nbut\n%s", text, demo)
				}
			}
		default:
			s.must(step.command)
		}
	}
	runExamples(s, sections).followReadme(strings.Join(sections[len(examples):], "\n"))
}

// deploy/test-dist.sh names the archive's programs, and those that go install wrote.
func TestInstalledProgramsRunTheExamples(t *testing.T) {
	if *installed == "" {
		t.Skip("make test-dist runs this")
	}
	_, sections := readme(t)
	for _, folder := range filepath.SplitList(*installed) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			s.must("PATH='" + folder + "':/usr/bin:/bin")
			if found := s.must("type -P cainctl cainnode"); found != folder+"/cainctl\n"+folder+"/cainnode\n" {
				t.Fatalf("the shell would run:\n%s", found)
			}
			runExamples(s, sections)
		})
	}
}

// runExamples works in a new repository, outside the checkout.
func runExamples(s *shell, sections []string) *company {
	s.must("git init ~/project && cd ~/project")
	s.keepOffTheUsualPorts()
	s.t.Cleanup(func() { s.run("cainctl quickstart stop", nil) })
	c := newCompany(s, "7420", "7500", "7501", "7502", "7503", "7504", "7505")
	for i, example := range examples {
		if !strings.HasPrefix(sections[i], example.title+"\n") {
			s.t.Fatalf("section %d of the README is not %q", i+1, example.title)
		}
		c.followReadme(sections[i])
		example.promise(c)
	}
	return c
}

// followReadme runs commands as they are written, but on free ports and with a mock in place of OpenAI.
func (c *company) followReadme(text string) {
	text = strings.ReplaceAll(text, "cainctl llm ", "cainctl llm --upstream openai=https://api.openai.com ")
	for _, step := range steps(c.t, c.addresses.Replace(text), "sh") {
		if inBackground.MatchString(step.command) {
			c.run(step.command, pattern("…\n…http://127.0.0.1:…\n…\n"))
		} else {
			c.must(step.command)
		}
	}
}

// hook sends an event about a tool to the command that quickstart installed. The call is judged, and never run.
func (c *company) hook(tool, input string) (answer string, allowed bool) {
	return c.run(`echo '{"hook_event_name": "PreToolUse", "cwd": "'$PWD'", "tool_name": "`+tool+`", "tool_input": `+input+`}' |
		sh -c "$(sed -n 's/^ *"command": "\(.*\)",$/\1/p' .claude/settings.local.json | head -1 | sed 's/\\\(.\)/\1/g')"`, nil)
}

func (c *company) theHookGuards() {
	if answer, allowed := c.hook("Bash", `{"command": "git status"}`); !allowed {
		c.t.Errorf("the installed hook stopped ordinary work: %s", answer)
	}
	if answer, allowed := c.hook("Read", `{"file_path": "'$PWD'/.env"}`); allowed || !strings.Contains(answer, "PROHIBITED_OUTCOME") {
		c.t.Errorf("the installed hook answered: %s", answer)
	}
}

func (c *company) theClusterSurvivesACrash() {
	c.must("kill -KILL $!") // the last node that the example started
	c.expect(c.must("cainctl --profile ~/prod tenant create second"), "second")
}
