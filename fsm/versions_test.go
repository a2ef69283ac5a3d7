package fsm

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/quorum"
)

// fieldsOf lists a type's JSON paths. The body of a signed document is a subject of its own.
func fieldsOf(t reflect.Type, prefix string) (paths []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[contract.Signed]() {
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			paths = append(paths, fieldsOf(field.Type, prefix)...)
		} else if field.IsExported() && name != "-" {
			paths = append(append(paths, prefix+name), fieldsOf(field.Type, prefix+name+".")...)
		}
	}
	return paths
}

func selectorKindsInSource(t *testing.T) (kinds []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "../contract/selector.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "SelectorKind" {
			kind, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// namesInCode returns each subject's names, as today's code has them.
func namesInCode(t *testing.T) map[string][]string {
	names := map[string][]string{schema.Selectors: selectorKindsInSource(t)}
	for subject, value := range map[string]any{
		schema.Assessment: forecast.Assessment{}, schema.Contract: contract.Mission{}, schema.Plan: contract.Plan{},
		schema.Succession: contract.Succession{}, schema.Approval: contract.Approval{}, schema.PlanApproval: contract.PlanApproval{},
		schema.Cancellation: contract.Cancellation{}, schema.Roster: quorum.Roster{},
	} {
		names[subject] = fieldsOf(reflect.TypeOf(value), "")
	}
	for _, table := range []map[api.Op]*op{ops, previewOps} {
		for _, name := range sortedKeys(table) {
			names[schema.Ops] = append(names[schema.Ops], string(name))
			names[schema.Args(string(name))] = fieldsOf(reflect.TypeOf(table[name].newArgs()), "")
		}
	}
	return names
}

func TestEveryNameHasItsRulesVersion(t *testing.T) {
	code := namesInCode(t)
	for _, subject := range sortedKeys(code) {
		var listed map[string]int64
		if names := schema.Of(subject); names != nil {
			listed = names.Since
		}
		if missing := slices.DeleteFunc(slices.Clone(code[subject]), func(name string) bool { return listed[name] != 0 }); len(missing) > 0 {
			t.Errorf("add to internal/schema/versions.txt:\n%d %s %s", Rules, subject, strings.Join(missing, " "))
		}
	}
	for subject, names := range schema.Table() {
		for name, since := range names.Since {
			if !slices.Contains(code[subject], name) || since > Rules {
				t.Errorf("the table has %s %s for rules version %d, which the code does not have", subject, name, since)
			}
		}
	}
}

// released has, for each released rules version, the digest of its names.
var released = map[int64]string{
	1: "f8849730abb3f7fa07428fc66fb3670701b3c4fea9ffedda6993fe4cf0a30602",
	2: "6c7a4c1b569a0b15de3b78a12fa5c0f1e78836ee6e942ce77b136c6ac32c0440",
}

func TestAReleasedRulesVersionGainsAndLosesNoName(t *testing.T) {
	for version, want := range released {
		sum := sha256.New()
		for _, subject := range sortedKeys(schema.Table()) {
			for _, name := range slices.Sorted(maps.Keys(schema.Of(subject).Since)) {
				if schema.Of(subject).Since[name] == version {
					fmt.Fprintln(sum, subject, name)
				}
			}
		}
		if got := fmt.Sprintf("%x", sum.Sum(nil)); got != want {
			t.Errorf("the names of rules version %d have changed, to the digest %s; list a new name under version %d", version, got, Rules)
		}
	}
}
