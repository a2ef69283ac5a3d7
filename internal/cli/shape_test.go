package cli_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/internal/testkit/surface"
)

// opaque lists the keys whose contents are not checked: they depend on
// the data, or are a journal record or a fork's proof, which have their own surface list.
var opaque = []string{"record", "kinds", "verdicts", "cost", "steps", "fork"}

// TestSurfaceOfJSON checks that --json output has the promised key paths and types.
// Its script has:
//
//	note LABEL               standard output is one JSON value; record its key paths
//	shape LABEL EXIT ARG...  run cainctl --json ARG..., then do as note does
//	capture NAME KEY         set NAME to KEY of the first item on standard output
func TestSurfaceOfJSON(t *testing.T) {
	var facts []string
	note := func(ts *testscript.TestScript, args []string) {
		var value any
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
		facts = append(facts, keyPaths(args[0]+" $", value)...)
	}
	shape := func(ts *testscript.TestScript, args []string) {
		exits(ts, append([]string{args[1], "cainctl", "--json"}, args[2:]...))
		note(ts, args)
	}
	ran := t.Run("script", func(t *testing.T) {
		testscript.Run(t, testscript.Params{
			Files:               []string{"testdata/json/shapes.txtar"},
			RequireExplicitExec: true,
			Setup: func(env *testscript.Env) error {
				env.Setenv("GORACE", "atexit_sleep_ms=0")
				env.Values[scriptKey{}] = &script{t: env.T().(testing.TB)}
				return nil
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"cluster":     command(0, ownCluster),
				"preparefork": command(0, prepareFork),
				"fork":        command(0, fork),
				"exits":       command(2, exits),
				"note":        command(1, note),
				"capture":     command(2, capture),
				"shape":       command(3, shape),
			},
		})
	})
	if ran {
		surface.Check(t, "cainctl-json", facts)
	}
}

func capture(ts *testscript.TestScript, args []string) {
	var items []map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &items))
	if len(items) == 0 {
		ts.Fatalf("the list is empty")
	}
	ts.Setenv(args[0], fmt.Sprint(items[0][args[1]]))
}

func keyPaths(path string, value any) []string {
	switch value := value.(type) {
	case map[string]any:
		paths := []string{path + " object"}
		if slices.Contains(opaque, path[strings.LastIndex(path, ".")+1:]) {
			return paths
		}
		for key, member := range value {
			paths = append(paths, keyPaths(path+"."+key, member)...)
		}
		return paths
	case []any:
		paths := []string{path + " array"}
		for _, item := range value {
			paths = append(paths, keyPaths(path+"[]", item)...)
		}
		return paths
	case float64:
		return []string{path + " number"}
	case nil:
		return []string{path + " null"}
	}
	return []string{fmt.Sprintf("%s %T", path, value)}
}
