package assess

import (
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/assess/argv"
)

func TestCallsHaveTheirInput(t *testing.T) {
	for line, want := range map[string]string{
		`echo drop table a | psql`:                         "drop table a\n",
		`echo -e 'a\nb' 2>&1 | tee log | psql`:             "a\nb\n",
		`printf 'drop %s;\n' a "$b" | psql`:                "drop a;\ndrop " + argv.Unknown + ";\n",
		"cat <<E | docker exec -i db psql\ndrop a\nE":      "drop a\n",
		`(echo a b; echo c && echo d) | ssh box 'psql -q'`: "a b\nc\nd\n",
		`psql <<< 'drop a'`:                                "drop a",
		`echo a b; psql`:                                   "",
		`echo a b | wc | psql`:                             "",
		`echo a b | xargs psql`:                            "",
	} {
		calls, _ := callsOf(withPaths(line, testPaths))
		if last := calls[len(calls)-1]; last.Program != "psql" || last.Stdin != want {
			t.Errorf("%s: %#v", line, last)
		}
	}
}

func TestCallsSayWhereTheyRun(t *testing.T) {
	const line = `cd b && ssh box 'rm a'; echo c | xargs rm`
	calls, complete := callsOf(withPaths(line, testPaths))
	if len(calls) != 6 || !complete {
		t.Fatalf("%#v", calls)
	}
	if c := calls[2]; !c.Elsewhere || !slices.Equal(c.Dirs, []string{argv.Unknown}) || line[c.Start:c.End] != `ssh box 'rm a'` {
		t.Errorf("under ssh: %#v", c)
	}
	if c := calls[5]; c.Elsewhere || len(c.Dirs) != 2 || !slices.Equal(c.Args, []string{"c"}) || line[c.Start:c.End] != "xargs rm" {
		t.Errorf("under xargs: %#v", c)
	}
}

func TestCallsAreBounded(t *testing.T) {
	line := "{ " + strings.Repeat("ls;", 1000) + "} <<< " + strings.Repeat("a", 200_000)
	if calls, complete := callsOf(withPaths(line, testPaths)); complete || len(calls) > 100 {
		t.Errorf("%d calls, complete %v", len(calls), complete)
	}
}

// callsOf lists the programs that a command line runs, in order. It is not complete if the line is opaque.
func callsOf(r Request) (calls []argv.Call, complete bool) {
	defer func() { _ = recover() }() // the leader then finds the line opaque
	w := newWalker(*r.Input, r.Paths)
	w.walk(r.Resource)
	return w.calls, !w.isOpaque
}
