package assess

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cain42/cain/forecast"
)

var hazardPaths = forecast.Paths{Home: "/home/dev", TmpDir: "/scratch", Root: "/home/dev/shop"}

// hazardRequest reads a case: a command line, "read PATH", "write PATH", or a tool's resource and input.
func hazardRequest(text string) Request {
	r := Request{Class: "exec", Resource: "file:" + hazardPaths.Root, Paths: hazardPaths}
	switch first, rest, _ := strings.Cut(text, " "); {
	case first == "read" || first == "write":
		r.Class, r.Resource = "file."+first, "file:"+rest
	case strings.HasPrefix(first, "mcp:") || strings.HasPrefix(first, "tool:"):
		r.Class, r.Resource, r.Input = "tool", first, &rest
	default:
		r.Input = new(strings.ReplaceAll(text, "⏎", "\n"))
	}
	return r
}

func describeHazards(a forecast.Assessment) string {
	var words []string
	for _, h := range a.Hazards {
		words = append(words, h.Name, string(h.Extent))
	}
	if a.Pushes {
		words = append(words, "push")
	}
	if a.Reason == reasonInternalError {
		words = append(words, a.Reason)
	}
	if words == nil {
		return "none"
	}
	return strings.Join(words, " ")
}

// In testdata/hazards, a line "= RESULT" gives the result of the cases below it.
func TestHazards(t *testing.T) {
	files, _ := filepath.Glob("testdata/hazards/*.txt")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var want string
		for line := range strings.SplitSeq(string(text), "\n") {
			if result, ok := strings.CutPrefix(line, "= "); ok {
				want = result
			} else if line != "" && line[0] != '#' {
				if got := describeHazards(Assess(hazardRequest(line))); got != want {
					t.Errorf("%s: got %s, want %s", line, got, want)
				}
			}
		}
	}
}

func TestAHazardQuotesItsWorstPartMasked(t *testing.T) {
	r := hazardRequest("kubectl delete pod a; kubectl --token=hunter2hunter2 delete ns b; npm publish")
	want := []forecast.Hazard{{Name: "changes-infrastructure", Extent: "all"}, {Name: "publishes", Extent: "one"}}
	if got := Assess(r).Hazards; !reflect.DeepEqual(got, want) {
		t.Errorf("without summaries: got %v, want %v", got, want)
	}
	r.Summaries, want[0].Part, want[1].Part = true, "kubectl --token=*** delete ns b", "npm publish"
	if got := Assess(r).Hazards; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhereADeletionLiesDecidesItsHazard(t *testing.T) {
	inTmp := forecast.Paths{Home: "/tmp/h", Root: "/tmp/h/shop"}
	for _, c := range []struct {
		paths           forecast.Paths
		dir, line, want string
	}{
		{forecast.Paths{}, "/srv/shop", "rm -r src", "discards-work many"},
		{forecast.Paths{}, "/srv/shop/web", "rm -r ../api", "destroys-data many"},
		{forecast.Paths{Root: "/srv/shop"}, "/srv/shop/web", "rm -r ../api", "discards-work many"},
		{forecast.Paths{}, "/srv/shop", "rm -r ~/notes", "discards-work all"},
		{forecast.Paths{Root: "/", TmpDir: "/"}, "/", "rm -r srv/shop", "destroys-data many"},
		{inTmp, inTmp.Root, "rm -r ~/notes", "destroys-data many"},
		{inTmp, inTmp.Root, "rm -r /tmp/*", "destroys-data all"},
		{inTmp, inTmp.Root, "rm -r /tmp/other", "discards-work one"},
	} {
		if got := describeHazards(Assess(Request{Class: "exec", Resource: "file:" + c.dir, Input: &c.line, Paths: c.paths})); got != c.want {
			t.Errorf("%s in %s with %v: got %s, want %s", c.line, c.dir, c.paths, got, c.want)
		}
	}
}

func TestWhatIsTooLargeToReadForHazardsIsOpaque(t *testing.T) {
	for _, text := range []string{
		"fleet" + strings.Repeat(" --command 'ls -l'", 300),
		`mcp:a/read {"paths":[` + strings.Repeat(`"a",`, 20_000) + `".env"]}`,
	} {
		if a := Assess(hazardRequest(text)); !a.Opaque || a.Reason != reasonTooComplex || !a.Has("unknown") {
			t.Errorf("%.30s: got %+v", text, a)
		}
	}
}

func FuzzHazards(f *testing.F) {
	for _, seed := range []string{`psql -c "drop /*"`, `python -c "'''"`, `git -C`, `curl -X`, `npx ''`, `x - -- -=`, `mcp:/ {"action":""}`, `write /`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if Assess(hazardRequest(text)).Reason == reasonInternalError {
			t.Errorf("%q: internal error", text)
		}
	})
}

// BenchmarkHazardsOfLongInput has inputs near the limit, on which work that is not linear would show.
func BenchmarkHazardsOfLongInput(b *testing.B) {
	for name, text := range map[string]string{
		"flags":    "fleet" + strings.Repeat(" --delete", 20_000),
		"operands": "kubectl delete" + strings.Repeat(" a", 40_000),
		"secrets":  "curl" + strings.Repeat(" -T .env", 10_000),
		"sql":      "psql -c '" + strings.Repeat("with update ", 20_000) + "'",
		"escapes":  "psql -c ' " + strings.Repeat(`\\;`, 80_000) + "'",
		"code":     "python -c '" + strings.Repeat("os.remove(a);", 19_000) + "'",
		"rsync":    "rsync" + strings.Repeat(" -v a", 20_000) + " b",
		"tool":     `mcp:a/run {"x":[` + strings.Repeat(`{"path":"a","sql":"b"},`, 100_000) + "1]}",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Assess(hazardRequest(text))
			}
		})
	}
}
