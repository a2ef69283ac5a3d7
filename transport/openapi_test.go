package transport

import (
	"bytes"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/tools/go/packages"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/util/inflight"
)

// idleBackend serves as long as no request gets past the transport.
type idleBackend struct{ backend.Node }

func (idleBackend) NewAudit() backend.Audit    { return nil }
func (idleBackend) Inflight() *inflight.Limits { return inflight.New(inflight.Config{Bytes: 1 << 20}) }
func (idleBackend) Metrics() http.Handler      { return http.NotFoundHandler() }

type parameter struct {
	Ref      string `yaml:"$ref"`
	Name, In string
}

type schema struct {
	Enum       []string
	Properties map[string]schema
	OneOf      []schema `yaml:"oneOf"`
}

type openAPI struct {
	Paths      map[string]map[string]struct{ Parameters []parameter }
	Components struct {
		Parameters map[string]struct {
			Name, In string
			Schema   schema
		}
		Schemas map[string]schema
	}
}

func described[T any](t *testing.T) (spec T) {
	t.Helper()
	if err := yaml.Unmarshal(description, &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func wantSame(t *testing.T, what string, inCode, inFile []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(inCode)), slices.Sorted(slices.Values(inFile))); diff != "" {
		t.Errorf("%s (-the code +openapi.yaml):\n%s", what, diff)
	}
}

func TestDescriptionIsServed(t *testing.T) {
	w := httptest.NewRecorder()
	NewHandler(idleBackend{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/openapi.yaml", nil))
	if w.Code != http.StatusOK || w.Header().Get("Content-Type") != "application/yaml" || !bytes.Equal(w.Body.Bytes(), description) {
		t.Errorf("HTTP %d, %v, %.100s", w.Code, w.Header(), w.Body)
	}
}

func TestDescriptionHasExactlyTheRoutes(t *testing.T) {
	var inCode, inFile []string
	for pattern, handler := range newRoutes(idleBackend{}) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(response{w, idleBackend{}.Inflight()}, httptest.NewRequest(http.MethodDelete, "/", nil))
		inCode = append(inCode, w.Header().Get("Allow")+" "+pattern)
	}
	spec := described[openAPI](t)
	for pattern, operations := range spec.Paths {
		for method, operation := range operations {
			inFile = append(inFile, strings.ToUpper(method)+" "+pattern)
			var inPath []string
			for _, p := range operation.Parameters {
				if shared, ok := spec.Components.Parameters[strings.TrimPrefix(p.Ref, "#/components/parameters/")]; ok {
					p.Name, p.In = shared.Name, shared.In
				}
				if p.In == "path" {
					inPath = append(inPath, "{"+p.Name+"}")
				}
			}
			wantSame(t, "the parameters in "+pattern, regexp.MustCompile(`\{\w+\}`).FindAllString(pattern, -1), inPath)
		}
	}
	wantSame(t, "routes", inCode, inFile)
}

// checkedAPI type-checks the package api, since no program can list its constants.
func checkedAPI(t *testing.T) (*types.Scope, []*ast.File) {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax}, "../api")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the package api did not load: %v", err)
	}
	return loaded[0].Types.Scope(), loaded[0].Syntax
}

// constants returns the values of the constants of one type, by name.
func constants(scope *types.Scope, typeName string) map[string]string {
	values := map[string]string{}
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && c.Type() == scope.Lookup(typeName).Type() {
			values[name] = constant.StringVal(c.Val())
		}
	}
	return values
}

func jsonFields(of types.Type) (names []string) {
	s := of.Underlying().(*types.Struct)
	for i := range s.NumFields() {
		if name, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); name != "" {
			names = append(names, name)
		} else if s.Field(i).Embedded() {
			names = append(names, jsonFields(s.Field(i).Type())...)
		}
	}
	return names
}

// argsOfOps takes the type of each op's arguments from the comment beside the op.
func argsOfOps(t *testing.T, scope *types.Scope, files []*ast.File) map[string][]string {
	t.Helper()
	ops, args := constants(scope, "Op"), map[string][]string{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || ops[spec.Names[0].Name] == "" {
				continue
			}
			named := scope.Lookup(regexp.MustCompile(`^\w*`).FindString(spec.Comment.Text()))
			if named == nil {
				t.Fatalf("the comment beside %s does not start with the type of its arguments", spec.Names[0])
			}
			args[ops[spec.Names[0].Name]] = slices.Sorted(slices.Values(jsonFields(named.Type())))
		}
	}
	return args
}

func TestDescriptionHasExactlyTheOpsCodesAndFields(t *testing.T) {
	scope, files := checkedAPI(t)
	components := described[openAPI](t).Components
	wantSame(t, "codes", slices.Collect(maps.Values(constants(scope, "Code"))), components.Schemas["Code"].Enum)
	wantSame(t, "kinds", slices.Collect(maps.Values(constants(scope, "Kind"))), components.Parameters["kind"].Schema.Enum)
	for _, name := range []string{"Request", "Batch", "Command", "Reply", "Action", "Grant", "Limit"} {
		wantSame(t, name, jsonFields(scope.Lookup(name).Type()), slices.Collect(maps.Keys(components.Schemas[name].Properties)))
	}
	inFile := map[string][]string{}
	for _, variant := range components.Schemas["Command"].OneOf {
		for _, op := range variant.Properties["op"].Enum {
			inFile[op] = slices.Sorted(maps.Keys(variant.Properties["args"].Properties))
		}
	}
	if diff := cmp.Diff(argsOfOps(t, scope, files), inFile); diff != "" {
		t.Errorf("ops and their args (-the code +openapi.yaml):\n%s", diff)
	}
}

func TestDescriptionRefersOnlyToWhatItHas(t *testing.T) {
	components := described[struct{ Components map[string]map[string]any }](t).Components
	for _, ref := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(string(description), -1) {
		if components[ref[1]][ref[2]] == nil {
			t.Errorf("%s is not defined", ref[0])
		}
	}
}

func TestDescribedSchemasRejectInvalidMessages(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("openapi.yaml", described[map[string]any](t)); err != nil {
		t.Fatal(err)
	}
	admit := `{"command": {"domain": "CAIN42/COMMAND/v1", "key": "ed25519:` + strings.Repeat("A", 43) + `=", "sig": "AA==", "body":
		{"cluster": "c", "tenant": "acme", "op": "admit", "nonce": "0123456789abcdef", "expires_at": 1,
		"args": {"mission_id": "m", "action": {"class": "pay", "resource": "order:1", "cost": {"tokens": 3}}}}}}`
	for _, c := range []struct {
		schema, text string
		valid        bool
	}{
		{"Request", admit, true},
		{"Request", strings.Replace(admit, `"admit"`, `"dispatch"`, 1), false},
		{"Request", strings.Replace(admit, `"pay"`, `"Not a name"`, 1), false},
		{"Reply", string(encode(api.Refusal(api.CodeOutOfScope, &api.Details{Value: "order:1"}))), true},
		{"Reply", `{"ok": true}`, false},
	} {
		compiled, err := compiler.Compile("openapi.yaml#/components/schemas/" + c.schema)
		if err != nil {
			t.Fatal(err)
		}
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if err := compiled.Validate(value); (err == nil) != c.valid {
			t.Errorf("%s: %v", c.text, err)
		}
	}
}

func (idleBackend) Leads() bool { return true }
