package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
)

func TestSanitize(t *testing.T) {
	for text, want := range map[string]string{
		`plain "é" 日本 \d`:    `plain "é" 日本 \d`,
		"\x1b[2J\x1b]0;x\a":  `\x1b[2J\x1b]0;x\a`,
		"a\r\nb\tc\x7f":      `a\r\nb\tc\x7f`,
		"\u009b\u202e\u2066": `\u009b\u202e\u2066`,
		"\u200b\u2028\u3164": `\u200b\u2028\u3164`,
		"\x9b\U000e0041":     `\x9b\U000e0041`,
	} {
		if got := Sanitize(text); got != want {
			t.Errorf("Sanitize(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestOutputIsSanitized(t *testing.T) {
	const hostile = "x\x1b[2J\u202e\n\u009b\U000e0041"
	var out strings.Builder
	a := &App{Stdout: &out, Stderr: &out, JSON: true}
	a.Printf("%s %v %3d\n", Red.Of(hostile), []string{hostile}, 7)
	a.Table([]string{"A"}, [][]any{{hostile}})
	a.Warnf("%s", hostile)
	if got := out.String(); got != SanitizeLines(got) || strings.Count(got, "\n") != 4 {
		t.Errorf("printed %q", got)
	}

	out.Reset()
	var back string
	if err := errors.Join(a.Result(hostile, nil), json.Unmarshal([]byte(out.String()), &back)); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != SanitizeLines(got) || back != hostile {
		t.Errorf("JSON %q decodes to %q", got, back)
	}
}

func TestExitCodes(t *testing.T) {
	refusal := fmt.Errorf("wrapped: %w", Refusedf(api.CodeOutOfScope, "no"))
	for _, c := range []struct {
		args   string
		err    error
		exit   int
		output string
	}{
		{"group", nil, 0, "Usage:"},
		{"group plain", errors.New("broken"), 1, "cainctl: broken"},
		{"group plian", nil, 2, "did you mean 'cainctl group plain'?"},
		{"nonsense", nil, 2, `unknown command "nonsense"`},
		{"group plain extra", nil, 2, `unexpected argument "extra"`},
		{"group plain --bad --json", nil, 2, `"code": "USAGE"`},
		{"group plain", refusal, 3, "wrapped: no (OUT_OF_SCOPE)"},
		{"wrap", refusal, 126, "OUT_OF_SCOPE"},
		{"wrap --bad", nil, 125, "unknown flag"},
		{"wrap", ExitStatus(2), 2, ""},
	} {
		run := func(*cobra.Command, []string) error { return c.err }
		root, group := &cobra.Command{Use: "cainctl"}, &cobra.Command{Use: "group"}
		group.AddCommand(&cobra.Command{Use: "plain", Args: Args(), RunE: run})
		root.AddCommand(group, &cobra.Command{Use: "wrap", RunE: run, Annotations: map[string]string{Wrapper: "true"}})
		var out strings.Builder
		exit := (&App{Stdout: &out, Stderr: &out}).Run(context.Background(), root, strings.Fields(c.args))
		if exit != c.exit || !strings.Contains(out.String(), c.output) {
			t.Errorf("%s: exit %d, printed %q; want %d and %q", c.args, exit, out.String(), c.exit, c.output)
		}
	}
}
