package compat

import (
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/surface"
	"github.com/cain42/cain/internal/version"
)

func TestSurfaceOfTheWire(t *testing.T) {
	facts := slices.Concat(routes(), formats(t), prefixed("op ", apiConstants("Op")), prefixed("record ", apiConstants("Kind")))
	for _, code := range apiConstants("Code") {
		facts = append(facts, fmt.Sprintf("code %s %d", code, api.Code(code).HTTPStatus()))
	}
	surface.Check(t, "wire", facts)
}

func TestSurfaceOfOperations(t *testing.T) {
	facts := slices.Concat(settings("setting ", reflect.TypeFor[clusterdir.NodeConfig]()),
		prefixed("metric ", literals(`cain_\w+`, "internal/server/metrics", "internal/enforce")),
		prefixed("variable ", literals(`CAIN_\w+`, "client", "cmd", "internal")))
	for _, setting := range clusterdir.Settings() {
		facts = append(facts, "variable "+setting.Variable())
	}
	private := prefixed("variable ", []string{
		"CAIN_LAUNCH", "CAIN_RUN_", "CAIN_SUPERVISOR", // from cainctl to its own children
		"CAIN_PLANTED_BUG", "CAIN_SCREENSHOTS", // for tests
	})
	surface.Check(t, "operations", slices.DeleteFunc(facts, func(fact string) bool { return slices.Contains(private, fact) }))
}

func TestVersionHasTheNewestRules(t *testing.T) {
	if version.Rules != fsm.Rules {
		t.Errorf("version.Rules is %d, and fsm.Rules is %d", version.Rules, fsm.Rules)
	}
}

func prefixed(prefix string, names []string) (facts []string) {
	for _, name := range names {
		facts = append(facts, prefix+name)
	}
	return facts
}

// routes reads the API's description, which package transport's tests check against the handlers.
func routes() (facts []string) {
	type parameter struct {
		Ref      string `yaml:"$ref"`
		Name, In string
	}
	var spec struct {
		Paths      map[string]map[string]struct{ Parameters []parameter }
		Components struct{ Parameters map[string]parameter }
	}
	must(0, yaml.Unmarshal(must(os.ReadFile(root+"/transport/openapi.yaml")), &spec))
	for route, methods := range spec.Paths {
		for method, operation := range methods {
			fact := "route " + route + " " + strings.ToUpper(method)
			facts = append(facts, fact)
			for _, p := range operation.Parameters {
				if p.Ref != "" {
					p = spec.Components.Parameters[path.Base(p.Ref)]
				}
				facts = append(facts, fact+" "+p.In+" "+p.Name)
			}
		}
	}
	return facts
}

// formats returns the version that each format is written in.
func formats(t *testing.T) (facts []string) {
	for format, constant := range map[string][2]string{
		"backup": {"internal/server/backup", "format"}, "entry": {"fsm", "entryFormat"}, "export": {"api", "ExportFormat"},
		"forecast": {"forecast", "Schema"}, "history": {"linearizability", "format"}, "journal": {"internal/server/journal", "format"},
		"peer": {"transport", "peerMagic"}, "raft-log": {"internal/consensus/segments", "Format"}, "rules": {"fsm", "Rules"},
		"raft-bolt": {"internal/consensus/boltstore", "Format"}, "snapshot": {"internal/server/replica", "snapshotFormat"}, "state": {"fsm", "snapshotFormat"},
	} {
		found := len(facts)
		for _, file := range sources(constant[0]) {
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == constant[1] && len(spec.Values) > 0 {
					facts = append(facts, "format "+format+" "+types.ExprString(spec.Values[0]))
				}
			}
		}
		if len(facts) != found+1 {
			t.Errorf("%s does not have just one constant %s", constant[0], constant[1])
		}
	}
	return append(facts, earlierRules("format rules %d")...)
}

// literals returns the string literals below dirs that match pattern as a whole.
func literals(pattern string, dirs ...string) (found []string) {
	whole := regexp.MustCompile(`^"(` + pattern + `)"$`)
	for _, dir := range dirs {
		for _, file := range sources(dir) {
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && whole.MatchString(literal.Value) {
					found = append(found, strings.Trim(literal.Value, `"`))
				}
			}
		}
	}
	return found
}

func settings(prefix string, of reflect.Type) (facts []string) {
	for field := range of.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "-" {
			continue
		}
		switch field.Type.Kind() {
		case reflect.Struct:
			facts = append(facts, settings(prefix, field.Type)...)
		case reflect.Slice:
			facts = append(facts, settings(prefix+name+"[].", field.Type.Elem())...)
		default:
			facts = append(facts, prefix+name+" "+field.Type.String())
		}
	}
	return facts
}
