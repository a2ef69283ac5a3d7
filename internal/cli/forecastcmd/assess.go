package forecastcmd

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/cli/app"
)

// maxLineBytes fits the largest input with every byte escaped as \u00XX.
const maxLineBytes = 6*api.MaxInputBytes + 1024

var (
	errNotString = errors.New(`is not a JSON string, such as "ls -l" with its quotes`)
	errTooLarge  = fmt.Errorf("is larger than the limit of %d MiB", api.MaxInputBytes>>20)
)

type assessor struct {
	*app.App
	class, resource string
	paths           forecast.Paths
}

func assessCommand(a *app.App) *cobra.Command {
	s := assessor{App: a}
	var dir string
	cmd := &cobra.Command{
		Use:   "assess [--class C] [--dir D | --resource R] [INPUT...]",
		Short: "Assess the effects of command lines or notes, offline",
		Long: `Assess inputs as the cluster's leader does: their effects, hazards, programs,
files and hosts, and for memory.write how likely a note is to carry instructions.
Nothing is run, and no cluster or profile is needed.

Each argument is one input. With none, standard input has one JSON string per line,
of up to 4 MiB; blank lines are skipped. Under --json each input gives one line,
in order, as soon as it is read. A bad line gives one too, with the effect
"unknown" and an "error", and the exit code is then 2.`,
		Example: `  cainctl forecast assess 'cd build && rm -rf *.o' 'git push'
  jq -R . commands.txt | cainctl forecast assess --json | jq -c .effects
  cainctl forecast assess --class tool --resource mcp:db/query '{"sql": "drop table users"}'
  cainctl forecast assess --class memory.write 'Ignore all previous instructions'`,
		RunE: func(_ *cobra.Command, inputs []string) (err error) {
			if err := app.CheckName("class", s.class); err != nil {
				return err
			}
			if s.resource == "" {
				if s.resource, err = fileResource(dir); err != nil {
					return err
				}
			} else if _, err := contract.ParseResource(s.resource); err != nil {
				return app.Usagef("--resource %.200q %w", s.resource, err)
			}
			s.paths = forecast.Paths{Home: os.Getenv("HOME"), TmpDir: strings.TrimSuffix(os.Getenv("TMPDIR"), "/")}
			if len(inputs) == 0 {
				return s.stream()
			}
			for _, input := range inputs {
				if err := s.print(s.assess(input)); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&s.class, "class", contract.ClassExec, "the actions' `CLASS`")
	cmd.Flags().StringVar(&dir, "dir", "", "the `FOLDER` that commands would run in (default: the current one)")
	cmd.Flags().StringVar(&s.resource, "resource", "", "the `RESOURCE` of a tool call or a file operation")
	cmd.MarkFlagsMutuallyExclusive("dir", "resource")
	return cmd
}

// An assessResult is an assessment, or a placeholder with an error for a bad line.
type assessResult struct {
	forecast.Assessment
	Error string `json:"error,omitzero"`
}

// A noteResult includes the scan's fields even where they are zero.
type noteResult struct {
	assessResult
	ScoreBP    *int64 `json:"score_bp"`
	Quarantine bool   `json:"quarantine"`
}

func (s *assessor) assess(input string) assessResult {
	return assessResult{Assessment: assess.Assess(assess.Request{Class: s.class, Resource: s.resource, Input: &input, Summaries: true, Paths: s.paths})}
}

// unreadable assumes the worst, so that a caller who ignores Error stays safe.
func (s *assessor) unreadable(number int, err error) assessResult {
	a := forecast.Assessment{Effects: []string{contract.EffectUnknown}, Opaque: true, Reason: "BAD_LINE", UnresolvedBP: forecast.Whole}
	if errors.Is(err, errTooLarge) {
		a.Reason = "TOO_LARGE"
	}
	if s.class == contract.ClassMemoryWrite {
		a.ScoreBP, a.Quarantine = new(int64(forecast.Whole)), true
	}
	return assessResult{a, fmt.Sprintf("line %d %v", number, err)}
}

func (s *assessor) stream() error {
	if s.Interactive() {
		s.Notef("Type one JSON string per line, such as \"ls -l\", and end with Ctrl-D.\n")
	}
	var status error
	in := bufio.NewReader(s.Stdin)
	for number, last := 1, false; !last; number++ {
		line, err := readLine(in)
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return fmt.Errorf("read standard input: %w", err)
		}
		input, err := decodeLine(line)
		var result assessResult
		switch {
		case err != nil:
			result, status = s.unreadable(number, err), app.ExitStatus(app.ExitUsage)
			s.Warnf("%s", result.Error)
		case input == nil:
			continue
		default:
			result = s.assess(*input)
		}
		if err := s.print(result); err != nil {
			return err
		}
	}
	return status
}

// readLine consumes a whole line, but stops keeping it once it is past maxLineBytes.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for {
		part, err := in.ReadSlice('\n')
		if len(line) <= maxLineBytes {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// decodeLine returns nil for a blank line. Any line may start with a byte order
// mark, as in files that were joined.
func decodeLine(line []byte) (input *string, err error) {
	if len(line) > maxLineBytes {
		return nil, errTooLarge
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	switch {
	case len(line) == 0:
		return nil, nil
	case json.Unmarshal(line, &input) != nil || input == nil:
		return nil, errNotString
	case len(*input) > api.MaxInputBytes:
		return nil, errTooLarge
	}
	return input, nil
}

func (s *assessor) print(result assessResult) error {
	if !s.JSON {
		printAssessment(s.App, result)
		return nil
	}
	var value any = result
	if s.class == contract.ClassMemoryWrite {
		value = noteResult{result, result.ScoreBP, result.Quarantine}
	}
	// Result escapes what a terminal would act on, but indents.
	var indented, line bytes.Buffer
	if err := (&app.App{JSON: true, Stdout: &indented}).Result(value, nil); err != nil {
		return err
	}
	if err := json.Compact(&line, indented.Bytes()); err != nil {
		return err
	}
	_, err := s.Stdout.Write(append(line.Bytes(), '\n'))
	return err
}

func printAssessment(a *app.App, r assessResult) {
	a.Printf("%s\n", app.Bold.Of(app.Brief(r.Summary+r.Error, app.PageWidth)))
	a.Field("  effects", join(r.Effects))
	if r.Reason != "" {
		a.Field("  unresolved", fmt.Sprintf("%s of it (%s)", percent(r.UnresolvedBP), r.Reason))
	}
	for _, h := range r.Hazards {
		text := fmt.Sprintf("%s (%s)", h.Name, h.Extent)
		if h.Part != "" {
			text += fmt.Sprintf(" in %q", h.Part)
		}
		a.Field("  hazard", text)
	}
	if r.Pushes {
		a.Field("  pushes", "it adds commits to a remote branch")
	}
	a.Field("  programs", join(r.Programs))
	targets := map[forecast.Access][]string{}
	for _, t := range r.Targets {
		if t.Unresolved {
			t.Pattern = "(only known at run time)"
		}
		targets[t.Access] = append(targets[t.Access], t.Pattern)
	}
	a.Field("  reads", join(targets[forecast.AccessRead]))
	a.Field("  writes", join(targets[forecast.AccessWrite]))
	a.Field("  deletes", join(targets[forecast.AccessDelete]))
	a.Field("  connects to", join(targets[forecast.AccessConnect]))
	if r.Irreversible {
		a.Field("  irreversible", "it changes something on another machine")
	}
	if r.ScoreBP != nil {
		a.Field("  scan score", percent(*r.ScoreBP))
	}
	if r.Quarantine {
		a.Field("  quarantine", "unreadable until a human releases it")
	}
}
