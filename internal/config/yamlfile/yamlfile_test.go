package yamlfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sample reads a file whose field a holds text and whose field b holds a list.
func sample(t *testing.T, text string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	doc, err := Read(path)
	if err != nil {
		return "", err
	}
	return flatten(doc), doc.Err()
}

func flatten(doc *Document) string {
	fields := doc.Root.Fields("a", "b")
	got, _ := fields["a"].Text()
	for _, item := range fields["b"].Items() {
		text, _ := item.Text()
		got += "|" + text
	}
	return got
}

func TestSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffa: x\r\nb:\r\n  - y # note\r\n":           "x|y",
		"\xff\xfea\x00:\x00 \x00\xe9\x00":                "é",
		"a: e\u0301\n":                                   "é",
		"%YAML 1.2\n---\na: x\n...\n":                    "x",
		"# top\n---\na: x\n---\n# nothing\n":             "x",
		"a: >\r\n  x\r\n  y\r\n":                         "x y",
		"a: no\nb: [010, 1.10, 0x1f, .nan, 1e3, True]\n": "no|010|1.10|0x1f|.nan|1e3|True",
		"a: &v x\nb: [*v, !!str 5]\n":                    "x|x|5",
		"x-d: &d {a: x, b: y}\na: z\n<<: *d\n":           "z|y",
		"x-d: &d {a: x}\nx-e: &e {a: y}\n<<: [*d, *e]\n": "x",
		"a: x\nb:\n":                        "x",
		"{\n\t\"a\": \"\\ud83d\\ude00\"\n}": "😀",
	} {
		if got, err := sample(t, text); got != want || err != nil {
			t.Errorf("%q = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "x-0: &x0 [a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &x%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*x%d, ", i-1), 9))
	}
	for _, c := range []struct{ text, want string }{
		{"", "empty"},
		{"# only a comment\n", "empty"},
		{"a: x\n\"a\": y\n", `:2: "a" is already set on line 1`},
		{"a: x\n---\na: y\n", ":3: a second YAML document"},
		{"a: x\n---\n---\nb: y\n", ":4: a second YAML document"},
		{"a: !env HOME\n", ":1: a: the tag !env"},
		{"a: !!binary 1\n", "the tag !!binary"},
		{"b: [*x]\n", "no earlier anchor"},
		{"b: &x [*x]\n", "no earlier anchor"},
		{"b:\n  - *\n", "needs quotes"},
		{"b: x\na:\n", ":2: a: has no value"},
		{"b: x, y\n", "write a list"},
		{"b:\n  - effect: delete\n", ":2: b: expected one value"},
		{"A: x\n", `:1: unknown field "A"; did you mean "a"?`},
		{"\"\\e[2J\": x\n", `"\x1b[2J"`},
		{"a: x\nb: caf\xe9\n", ":2: this line is not UTF-8"},
		{"a: [x\n", "invalid YAML"},
		{"a:\u00a0x\nb: y\n", "no-break space"},
		{"a:\u00a0 x # note\nb: y\n", "line 1 has a no-break space"},
		{"b:\n\t- x\n", "not tabs"},
		{"// note\n{\"a\": 1}\n", "starts with #"},
		{"a: Fix: the build\n", "needs quotes"},
		{bomb, "aliases expanded"},
		{"a: &x " + strings.Repeat("x", 100_000) + "\nb: [*x, *x, *x]\n", "aliases expanded"},
		{"a: " + strings.Repeat("[", 20_000), "nested deeper"},
		{strings.Repeat("- ", 20_000) + "x", "nested deeper"},
		{strings.Repeat("k", 1000) + ": x\n", "key is longer"},
		{"b: [" + strings.Repeat("x,", 30_000) + "]", "20000 values"},
		{strings.Repeat("#", MaxBytes+1), "256 KiB"},
	} {
		if got, err := sample(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q = %q, %.300v; want an error with %q", c.text, got, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &v x\nb: [*v, !!str 5]\n", "x-d: &d {a: x}\n<<: *d\n? b\n: |\n  y\n", "%YAML 1.2\n---\n- &a\n- !!map\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Parse("f", text)
		if (doc == nil) == (err == nil) {
			t.Fatalf("got the document %v and the error %v", doc, err)
		}
		if doc != nil {
			flatten(doc)
		}
	})
}

func TestWordInAnotherScriptIsNearNothing(t *testing.T) {
	if near := Nearest("ｄｅｎｙ", []string{"tool", "deny"}); near != "" {
		t.Errorf("it is near %q", near)
	}
}
