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
	s := assessor{&app.App{JSON: true, Stdin: strings.NewReader(in), Stdout: &out, Stderr: io.Discard}, "exec", "file:/srv"}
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
	s := assessor{&app.App{JSON: true, Stdin: stdin, Stdout: stdout}, "exec", "file:/srv"}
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
