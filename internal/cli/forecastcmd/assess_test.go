package forecastcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

func TestAssessKeepsEachLineInPlace(t *testing.T) {
	quoted := func(n int) string { return `"` + strings.Repeat("a", n) + "\"\n" }
	in := "\ufeff\"ls\"\r\n \r\n" + quoted(api.MaxInputBytes) + quoted(api.MaxInputBytes+1) + quoted(maxLineBytes) + "\"open\n\"pwd\""
	var out bytes.Buffer
	s := assessor{App: &app.App{JSON: true, Stdin: strings.NewReader(in), Stdout: &out, Stderr: io.Discard}, class: "exec", resource: "file:/srv"}
	if err := s.stream(); !errors.Is(err, app.ExitStatus(app.ExitUsage)) {
		t.Errorf("got %v, want the exit code for bad input", err)
	}
	var sizes []int64
	var failures []string
	for line := range bytes.Lines(out.Bytes()) {
		var r assessResult
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		sizes, failures = append(sizes, r.InputBytes), append(failures, r.Error)
	}
	want := []string{"", "", "line 4 " + errTooLarge.Error(), "line 5 " + errTooLarge.Error(), "line 6 " + errNotString.Error(), ""}
	if !slices.Equal(sizes, []int64{2, api.MaxInputBytes, 0, 0, 0, 3}) || !slices.Equal(failures, want) {
		t.Errorf("got sizes %v and errors %q", sizes, failures)
	}
}

func TestAssessAnswersBeforeTheNextLine(t *testing.T) {
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	s := assessor{App: &app.App{JSON: true, Stdin: stdin, Stdout: stdout}, class: "exec", resource: "file:/srv"}
	go func() { stdout.CloseWithError(s.stream()) }()
	defer questions.Close()
	if _, err := io.WriteString(questions, "\"rm a\"\n"); err != nil {
		t.Fatal(err)
	}
	var r assessResult
	if err := json.NewDecoder(answers).Decode(&r); err != nil || !r.Has("delete") {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAssessShowsHazards(t *testing.T) {
	t.Setenv("HOME", "/home/dev")
	for want, args := range map[string][]string{
		`destroys-data (all) in "rm -r ~"`: {"ls; rm -r ~"},
		"destroys-data (many)":             {"--class", "tool", "--resource", "mcp:db/query", `{"sql": "drop table users"}`},
		"adds commits to a remote branch":  {"git push"},
	} {
		var out bytes.Buffer
		cmd := assessCommand(&app.App{Stdout: &out})
		cmd.SetArgs(args)
		if err := cmd.Execute(); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%q: got %q, %v; want %q", args, &out, err, want)
		}
	}
}
