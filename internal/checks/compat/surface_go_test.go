package compat

import (
	"fmt"
	"go/ast"
	"go/types"
	"path"
	"strings"
	"testing"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/surface"
)

func TestSurfaceOfGo(t *testing.T) {
	var facts []string
	for _, p := range publicPackages() {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				facts = append(facts, describe(object)...)
			}
		}
	}
	surface.Check(t, "go", append(facts, earlierRules("fsm.Rules const untyped int = %d")...))
}

func describe(object types.Object) []string {
	name := strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, typeText(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{name + " var " + typeText(object.Type())}
	case *types.Func:
		return []string{name + " " + signatureText(object.Signature())}
	}
	named, ok := object.Type().(*types.Named)
	if !ok {
		return []string{name + " = " + typeText(types.Unalias(object.Type()))}
	}
	facts := describeType(name, named)
	for method := range named.Methods() {
		if method.Exported() {
			facts = append(facts, fmt.Sprintf("%s.%s (%s) %s", name, method.Name(), typeText(method.Signature().Recv().Type()), signatureText(method.Signature())))
		}
	}
	return facts
}

// describeType gives a struct a line for each field, since it may gain more, and one if it is comparable. An
// interface has one line, since a new method would break its implementers.
func describeType(name string, named *types.Named) []string {
	head := name + " type" + typeParameters(named.TypeParams())
	fields, ok := named.Underlying().(*types.Struct)
	if !ok {
		return []string{head + " " + typeText(named.Underlying())}
	}
	facts := []string{head + " struct"}
	if types.Comparable(named) {
		facts = append(facts, name+" comparable")
	}
	for i := range fields.NumFields() {
		kind, field := "field", fields.Field(i)
		if field.Embedded() {
			kind = "embedded"
		}
		if field.Exported() {
			facts = append(facts, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s %s", name, field.Name(), kind, typeText(field.Type()), fields.Tag(i))))
		}
	}
	return facts
}

func typeText(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
}

func typeParameters(list *types.TypeParamList) (text string) {
	for parameter := range list.TypeParams() {
		text += fmt.Sprintf("[%s %s]", parameter, typeText(parameter.Constraint()))
	}
	return text
}

// signatureText leaves out the parameters' names, on which no caller depends.
func signatureText(s *types.Signature) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var list []*types.Var
		for v := range tuple.Variables() {
			list = append(list, types.NewParam(0, nil, "", v.Type()))
		}
		return types.NewTuple(list...)
	}
	bare := typeText(types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic()))
	return "func" + typeParameters(s.TypeParams()) + strings.TrimPrefix(bare, "func")
}

func TestEveryExportIsDocumented(t *testing.T) {
	for _, p := range publicPackages() {
		dir := strings.TrimPrefix(p.Path(), module)
		for name, file := range sources(dir) {
			if path.Dir(name) != dir {
				continue
			}
			for _, declaration := range file.Decls {
				if bare := undocumented(declaration); bare != nil {
					t.Errorf("%s: %s has no comment", name, bare)
				}
			}
		}
	}
}

func undocumented(declaration ast.Decl) *ast.Ident {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		if d.Doc == nil && d.Name.IsExported() && (d.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*"))) {
			return d.Name
		}
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			if s, ok := spec.(*ast.TypeSpec); ok && s.Name.IsExported() && d.Doc == nil && s.Doc == nil {
				return s.Name
			}
			if s, ok := spec.(*ast.ValueSpec); ok && s.Names[0].IsExported() && d.Doc == nil && s.Doc == nil && s.Comment == nil {
				return s.Names[0]
			}
		}
	}
	return nil
}

// earlierRules returns a fact for each rules version before the newest. The number rises, and the
// lines of the earlier ones stay, since a node still runs them.
func earlierRules(format string) (facts []string) {
	for rules := 1; rules < fsm.Rules; rules++ {
		facts = append(facts, fmt.Sprintf(format, rules))
	}
	return facts
}
