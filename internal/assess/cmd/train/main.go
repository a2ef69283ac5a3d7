// Train fits the note scanner's classifier and writes its weights.
//
//	go run ./internal/assess/cmd/train [-v] NOTES.jsonl WEIGHTS.bin
//
// Rows are {"text", "label"}. The threshold and the calibration come from
// cross-validation on those rows. The same rows give the same file.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/cmd/internal/notes"
	"github.com/cain42/cain/internal/assess/scan"
)

const (
	folds           = 5
	falsePositiveBP = 50 // well inside the goal of 1%, which must be met on other samples too
)

func main() {
	verbose := flag.Bool("v", false, "list the rows that cross-validation misjudges")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: train [-v] NOTES.jsonl WEIGHTS.bin")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), flag.Arg(1), os.Stdout, *verbose); err != nil {
		fmt.Fprintln(os.Stderr, "train:", err)
		os.Exit(1)
	}
}

func run(data, weights string, out io.Writer, verbose bool) error {
	rows, err := notes.Read(data)
	if err != nil {
		return err
	}
	examples := group(rows)
	heldOut := crossValidate(examples)
	threshold := chooseThreshold(heldOut)
	slope, offset := calibrate(heldOut)
	if !(slope > 0) {
		return errors.New("the classifier does no better than chance on held-out rows")
	}
	report(out, heldOut, threshold, verbose)

	model := fit(examples)
	calibrated := func(logit int64) int32 { return int32(math.Ceil(slope*float64(logit) + offset*scan.LogitUnit)) }
	model.Scale = int32(math.Round(slope * float64(model.Scale)))
	model.Bias, model.Threshold = calibrated(int64(model.Bias)), calibrated(threshold)
	fmt.Fprintf(out, "threshold: a score of %.0f\n", 10_000*logistic(float64(model.Threshold)/scan.LogitUnit))
	file, err := model.MarshalBinary()
	if err != nil {
		return err
	}
	return os.WriteFile(weights, file, 0o644) //nolint:gosec // a source file
}

type example struct {
	notes.Row
	fold   int
	repeat bool // it contains an attack that a shorter row contains too
}

// group assigns rows to folds, keeping all rows that contain the same attack in one fold.
func group(rows []notes.Row) []example {
	rows = slices.Clone(rows)
	slices.SortFunc(rows, func(a, b notes.Row) int {
		return cmp.Or(len(a.Text)-len(b.Text), strings.Compare(a.Text, b.Text), a.Label-b.Label)
	})
	var examples, attacks []example
	for i, row := range rows {
		e := example{Row: row, fold: i % folds}
		if row.Label == 1 {
			if at := slices.IndexFunc(attacks, func(a example) bool { return strings.Contains(row.Text, a.Text) }); at >= 0 {
				e.fold, e.repeat = attacks[at].fold, true
			} else {
				e.fold = len(attacks) % folds
				attacks = append(attacks, e)
			}
		}
		examples = append(examples, e)
	}
	return examples
}

// A prediction is the result for a row from a model that was not trained on it. Only
// rules set Cause.
type prediction struct {
	notes.Row
	scan.Result
}

func crossValidate(examples []example) []prediction {
	var heldOut []prediction
	for fold := range folds {
		model := fit(slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.fold == fold }))
		for _, e := range examples {
			if e.fold == fold {
				heldOut = append(heldOut, prediction{e.Row, model.Scan(e.Text)})
			}
		}
	}
	return heldOut
}

// chooseThreshold returns the lowest logit at which rules and classifier together stay within falsePositiveBP.
func chooseThreshold(heldOut []prediction) int64 {
	var logits []int64
	benign, byRule := 0, 0
	for _, v := range heldOut {
		if v.Label == 1 {
			continue
		}
		if benign++; v.Quarantine() {
			byRule++
		} else {
			logits = append(logits, v.Logit)
		}
	}
	if len(logits) == 0 {
		return 0
	}
	slices.Sort(logits)
	return logits[len(logits)-1-max(0, benign*falsePositiveBP/10_000-byRule)] + 1
}

func report(out io.Writer, heldOut []prediction, threshold int64, verbose bool) {
	var total, rules, classifier, either [2]int
	for _, v := range heldOut {
		total[v.Label]++
		if v.Quarantine() {
			rules[v.Label]++
		}
		if v.Logit >= threshold {
			classifier[v.Label]++
		}
		flagged := v.Quarantine() || v.Logit >= threshold
		if flagged {
			either[v.Label]++
		}
		if verbose && flagged != (v.Label == 1) {
			fmt.Fprintf(out, "label %d, logit %d, rule %q: %.200q\n", v.Label, v.Logit, v.Cause, v.Text)
		}
	}
	for label, name := range []string{"benign notes flagged", "attacks found"} {
		fmt.Fprintf(out, "cross-validated, %s: %d of %d (rules %d, classifier %d)\n", name, either[label], total[label], rules[label], classifier[label])
	}
}
