// Package price turns a model's usage into money, and a request's bound into the most that it can cost.
// All arithmetic is in integers, and a call is rounded up once, to a millionth of a dollar.
// docs/guides/llm.md describes the price file.
package price

import (
	"crypto/sha256"
	_ "embed" // for the built-in table
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/internal/config/yamlfile"
)

// A Model is one entry of a table, with every omitted rate filled in.
type Model struct {
	Name      string // PROVIDER/MODEL, as the table has it
	Context   int64  // the most input tokens in one round
	MaxOutput int64  // the most output tokens of one choice

	rates, longRates rates
	longAbove        int64 // input tokens; 0 if the rates are flat
	hasAudioInput    bool
	hasAudioOutput   bool
	hasImageOutput   bool
	search           int64 // micros for each
	searchPerPrompt  bool
	tiers, regions   map[string]int64 // factors in millionths
}

// rates are in micros per million tokens.
type rates [kinds]int64

// A Table holds the prices of models. It never changes, so it is safe to share.
type Table struct {
	models map[string]*Model
	digest string
}

//go:embed builtin.yaml
var builtinText string

var (
	builtinOnce sync.Once
	builtin     *Table
)

// Builtin returns the table that ships with CAIN.
func Builtin() *Table {
	builtinOnce.Do(func() {
		models, err := parse("builtin.yaml", builtinText)
		if err != nil {
			panic(err)
		}
		builtin = newTable(models)
	})
	return builtin
}

// Load returns the built-in table with a price file's entries added. An entry replaces the whole
// of a built-in one with the same name.
func Load(path string) (*Table, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	own, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	models := maps.Clone(Builtin().models)
	maps.Copy(models, own)
	return newTable(models), nil
}

func newTable(models map[string]*Model) *Table {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(models)) {
		m := models[name]
		// fmt prints maps in the order of their keys.
		fmt.Fprintf(hash, "%q %d %d %d %d %d %t %t %t %d %t %#v %#v\n", name, m.Context, m.MaxOutput,
			m.rates, m.longAbove, m.longRates, m.hasAudioInput, m.hasAudioOutput, m.hasImageOutput, m.search, m.searchPerPrompt, m.tiers, m.regions)
	}
	return &Table{models, hex.EncodeToString(hash.Sum(nil))}
}

// Digest returns a SHA-256, in hex, of the prices and limits. How a file spelled them makes no difference.
func (t *Table) Digest() string { return t.digest }

// Lookup finds PROVIDER/MODEL, in any letter case. A snapshot with no entry of its own, whose name is
// a model's followed by a full date, has that model's. No other ending is dropped: "-pro" or "-audio"
// makes a different and dearer model.
func (t *Table) Lookup(name string) (*Model, bool) {
	name = strings.ToLower(name)
	if m, ok := t.models[name]; ok {
		return m, true
	}
	for _, layout := range []string{"-2006-01-02", "-20060102"} {
		at := max(len(name)-len(layout), 0)
		if _, err := time.Parse(layout, name[at:]); err == nil {
			m, ok := t.models[name[:at]]
			return m, ok
		}
	}
	return nil, false
}
