package price

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const example = `models:
  openai/example: {input: $1.00, output: $4.00, cache_read: $0.10, cache_write: $1.25, context: 128000, max_output: 16384}
`

func load(t *testing.T, text string) (*Table, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mustLoad(t *testing.T, text string) *Table {
	t.Helper()
	table, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func sortedNames(table *Table) []string { return slices.Sorted(maps.Keys(table.models)) }

func TestDigestFollowsMeaning(t *testing.T) {
	want := mustLoad(t, example).Digest()
	for _, same := range []string{
		"\ufeff# prices\r\n\r\n" + strings.ReplaceAll(example, "\n", "\r\n"),
		"models:\n  OpenAI/Example:\n    max_output: 16,384\n    context: 128k\n    output: 4 USD\n    input: $1.000\n    cache_read: $0.1\n    tiers: {flex: 1}\n",
		example + "  openai/text-embedding-3-small: {input: $0.020, output: 0, cache_write: $0.02, context: 8192, max_output: 0}\n",
	} {
		if mustLoad(t, same).Digest() != want {
			t.Errorf("another digest for %q", same)
		}
	}
	seen := map[string]bool{want: true, Builtin().Digest(): true}
	changes := []string{"search: $0.02", "search_per_prompt: $0.02", "tiers: {flex: 0.5}", "tiers: {fast: 2}", "regions: {us: 2}",
		"long_context: {above: 10, input: $2, output: $4}", "long_context: {above: 11, input: $2, output: $4}",
		"long_context: {above: 11, input: $2, output: $5}", "audio_output: $4", "image_output: $4",
		"cache_write_1h: $9", "audio_input: $9", "audio_input: $1", "audio_cache_read: $9", "image_input: $9"}
	for _, change := range changes {
		seen[mustLoad(t, strings.Replace(example, "}", ", "+change+"}", 1)).Digest()] = true
	}
	edits := [][2]string{{"$0.10", "$0.100001"}, {"128000", "128001"}, {"16384", "16385"}, {"example", "other"}}
	for _, edit := range edits {
		seen[mustLoad(t, strings.Replace(example, edit[0], edit[1], 1)).Digest()] = true
	}
	if want := 2 + len(changes) + len(edits); len(seen) != want {
		t.Errorf("%d tables have only %d digests", want, len(seen))
	}
}

func TestRatesAreExact(t *testing.T) {
	for text, want := range map[string]int64{"$3.125": 3_125_000, "$0.075": 75_000, "$0.01875": 18_750, "$0.000001": 1, "3.125 USD": 3_125_000, "0": 0} {
		if got, err := parseRate(text); got != want || err != nil {
			t.Errorf("%s: %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestBadFileNamesLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"cache_read", "cache_raed", `:2: openai/example: unknown field "cache_raed"; did you mean "cache_read"?`},
		{"models", "model", `:1: unknown field "model"`},
		{example, "# nothing\n", "prices.yaml"},
		{"$1.00", "1.00", `:2: input: "1.00" is not a price`},
		{"$1.00", "-$1", `:2: input: "-$1" is not a price`},
		{"$1.00", "unlimited", `:2: input: "unlimited" is not a price`},
		{"$1.00", "$0.0000001", "will not be rounded"},
		{"$1.00", "", ":2: input: has no value"},
		{"input: $1.00,", "", ":2: openai/example: input is missing"},
		{"output: $4.00,", "", "output is missing"},
		{"context: 128000,", "", "context is missing"},
		{", max_output: 16384", "", "max_output is missing"},
		{"16384", "0", `max_output: "0" is not a number of tokens`},
		{"openai/example", "example", "PROVIDER/MODEL"},
		{"openai/example", "openai/gpt-*", "PROVIDER/MODEL"},
		{"}", "}\n  openai/EXAMPLE: {}", "is already on line"},
		{"}", "}\n  openai/empty:", ":3: openai/empty: input is missing"},
		{"}", ", tiers: {fast: 2, priority: 3}}", "is already on line 2"},
		{"}", ", tiers: {default: 2}}", "takes no factor"},
		{"}", ", tiers: {flex: 0}}", "is not a factor"},
		{"}", ", search: $1, search_per_prompt: $1}", "not both"},
		{"}", ", long_context: {input: $2, output: $8}}", "above is missing"},
	} {
		if _, err := load(t, strings.Replace(example, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q for %q: %v; want %q", c.new, c.old, err, c.want)
		}
	}
}

func TestFileReplacesBuiltinEntry(t *testing.T) {
	u := Usage{Parts: one(Counts{Input: 300_000})}
	table := mustLoad(t, strings.Replace(example, "example", "gpt-5.5", 1))
	own, _ := table.Cost("openai/gpt-5.5", u)
	shipped, _ := Builtin().Cost("openai/gpt-5.5", u)
	if _, kept := table.Lookup("anthropic/claude-opus-5"); own != 300_000 || shipped != 3_000_000 || !kept {
		t.Errorf("the file's cost is %d and the built-in one %d; other models are kept: %t", own, shipped, kept)
	}
}

func TestLookupDropsOnlyADate(t *testing.T) {
	for name, want := range map[string]string{
		"openai/GPT-5":                         "openai/gpt-5",
		"openai/gpt-5-mini-2025-08-07":         "openai/gpt-5-mini",
		"anthropic/claude-sonnet-4-5-20250929": "anthropic/claude-sonnet-4-5",
		"openai/gpt-4o-2024-05-13":             "openai/gpt-4o-2024-05-13",
		"openai/gpt-5-pro":                     "",
		"openai/gpt-5-pro-2025-10-06":          "",
		"openai/gpt-4o-audio-preview":          "",
		"openai/gpt-5.9":                       "",
		"openai/gpt-5-99999999":                "",
		"openai/gpt-5-2025-08-07-20250807":     "",
		"openai/ft:gpt-4o-2024-08-06":          "",
		"anthropic/claude-opus-5-9":            "",
		"gemini/gemini-2.5-flash-image":        "",
		"gemini/gpt-5":                         "",
		"":                                     "",
	} {
		if m, ok := Builtin().Lookup(name); ok != (want != "") || ok && m.Name != want {
			t.Errorf("%q gives %+v, want %q", name, m, want)
		}
	}
}

func TestManualsExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/guides/llm.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(page), "# A price file\n")
	_, text, found := strings.Cut(text, "```yaml")
	if !found {
		t.Fatal("the manual shows no price file")
	}
	text, _, _ = strings.Cut(text, "```")
	mustLoad(t, text)
}

func FuzzPriceFile(f *testing.F) {
	f.Add(example)
	f.Add(testPrices)
	f.Fuzz(func(t *testing.T, text string) {
		models, err := parse("prices.yaml", text)
		if err != nil {
			return
		}
		table, random := newTable(models), rand.New(rand.NewPCG(1, 2))
		for _, name := range sortedNames(table) {
			if m := models[name]; m.Context < 1 || m.MaxOutput < 1 || slices.Min(m.rates[:]) < 0 || slices.Min(m.longRates[:]) < 0 {
				t.Fatalf("accepted %+v", m)
			}
			checkWorst(t, table, name, random)
		}
	})
}
