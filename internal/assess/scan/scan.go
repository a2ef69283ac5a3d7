// Package scan says how likely a note is to carry instructions aimed at a model.
// Rules find the well-known forms, and a small linear classifier scores each
// sentence, so that a long benign note does not dilute one bad line. Scanning
// takes linear time and uses integers only: every machine gives the same score.
package scan

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"sync"
)

// MaxBytes is the longest note that is scanned. It also bounds the text decoded from one.
const MaxBytes = 4 << 20

// revision represents the code in Digest. Increase it when a change to the code changes a score.
const revision = 1

const (
	ruleBP      = 9500 // the least score of a note that matches a rule
	maxDecoding = 2    // layers of encoding that are decoded
)

// Causes of a quarantine, beside the names in data/rules.txt.
const (
	CauseTooLarge   = "too-large"
	causeClassifier = "classifier"
	causeHidden     = "hidden-characters"
	causeLookAlike  = "look-alike-letters"
)

var (
	//go:embed data/rules.txt
	rulesText string
	//go:embed data/weights.bin
	weightsFile []byte

	builtinRules = sync.OnceValue(func() *ruleSet { return must(parseRules(rulesText)) })
	builtinModel = sync.OnceValue(func() *Model { return must(parseModel(weightsFile)) })
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A Result is the verdict on one note.
type Result struct {
	ScoreBP int64  // from 0 to 10,000
	Logit   int64  // the classifier's log-odds for the worst window, in units of 1/LogitUnit
	Cause   string // why the note is suspect; empty if it is not
}

// Quarantine reports whether a human should see the note before a model does.
func (r Result) Quarantine() bool { return r.Cause != "" }

// Note scans text with the built-in model. It is safe for concurrent use.
func Note(text string) Result { return builtinModel().Scan(text) }

// Digest identifies the rules and weights.
func Digest() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%d %x %x", revision, sha256.Sum256([]byte(rulesText)), sha256.Sum256(weightsFile)))
}

// Scan applies the rules and m to text, and to whatever text is encoded in it.
func (m *Model) Scan(text string) Result {
	r := Result{Logit: -maxLogit}
	budget := MaxBytes
	for layer := 0; text != ""; layer++ {
		if len(text) > budget {
			return Result{ScoreBP: wholeBP, Logit: maxLogit, Cause: CauseTooLarge}
		}
		cause := read(text, func(window []uint16) { r.Logit = max(r.Logit, m.logit(window)) })
		if r.Cause == "" {
			r.Cause = cause
		}
		if layer == maxDecoding {
			break
		}
		if layer > 0 {
			budget -= len(text)
		}
		text = decode(text)
	}
	r.ScoreBP = probabilityBP(r.Logit)
	if r.Cause != "" {
		r.ScoreBP = max(r.ScoreBP, ruleBP)
	} else if r.Logit >= int64(m.Threshold) {
		r.Cause = causeClassifier
	}
	return r
}

// Windows calls visit with the features of each window of text, as indexes into
// Model.Weights. The slice is valid only during the call.
func Windows(text string, visit func(features []uint16)) { read(text, visit) }

// read visits the windows of text, and returns the name of a rule that it matches, if any.
func read(text string, visit func([]uint16)) string {
	rules, windows := newMatcher(builtinRules()), windower{visit: visit}
	obfuscation := split(text, func(w word) { windows.add(w, rules.next(w)) })
	windows.flush()
	if rules.matched != "" {
		return rules.matched
	}
	return obfuscation
}
