package mcp

import (
	"crypto/rand"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A Map says what action each tool's call is. With the zero Map, every call has
// the class "tool".
type Map struct {
	// Secret keys the MACs that replace hidden arguments. LoadMap makes a random one.
	Secret []byte

	tools        map[string]rule // by folded name
	denyUnmapped bool
	dir          string
}

type rule struct {
	name, class string
	resource    *template
	costs       []charge
	data        []string
	input       argument
	hidden      []argument
	// releasesOnError says that a result with isError costs nothing.
	releasesOnError bool
}

// LoadMap reads a map. An invalid file gives yamlfile.Problems.
func LoadMap(path string) (Map, error) {
	doc, err := yamlfile.Read(path)
	if err != nil {
		return Map{}, err
	}
	fields := doc.Root.Fields("tools", "unmapped", "dir")
	m := Map{Secret: []byte(rand.Text()), tools: map[string]rule{}}
	m.denyUnmapped = yamlfile.Value(fields["unmapped"], yamlfile.OneOf(contract.ClassTool, "deny"), "") == "deny"
	m.dir = yamlfile.Value(fields["dir"], func(dir string) (string, error) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(path), dir)
		}
		return filepath.Abs(dir)
	}, "")
	for _, node := range fields["tools"].Items() {
		r := readRule(node)
		if earlier, ok := m.tools[fold(r.name)]; ok && r.name != "" {
			node.Errorf("%.64q is already mapped, as %.64q", r.name, earlier.name)
		}
		m.tools[fold(r.name)] = r
	}
	if len(m.tools) == 0 && doc.Err() == nil {
		doc.Errorf(0, "the map names no tools")
	}
	return m, doc.Err()
}

// NeedsExecutor returns a tool whose cost is released on an error, or "". Only an
// executor's report can lower a charge.
func (m Map) NeedsExecutor() string {
	for _, name := range slices.Sorted(maps.Keys(m.tools)) {
		if r := m.tools[name]; r.releasesOnError {
			return r.name
		}
	}
	return ""
}

func readRule(node *yamlfile.Node) rule {
	fields := node.Fields("name", "class", "resource", "cost", "data", "input", "hide", "on_error")
	r := rule{
		class:    yamlfile.Value(fields["class"], parseName, contract.ClassTool),
		resource: yamlfile.Value(fields["resource"], parseTemplate, nil),
		input:    yamlfile.Value(fields["input"], parseArgument, ""),
	}
	if r.name, _ = fields["name"].Text(); r.name == "" {
		node.Errorf(`each tool is an item of a list, and starts with "- name: TOOL"`)
	}
	for _, item := range fields["data"].Items() {
		r.data = append(r.data, yamlfile.Value(item, parseName, ""))
	}
	if cost := fields["cost"]; cost != nil && len(cost.Items()) == 0 {
		cost.Errorf("has no value; give one, or remove the line")
	}
	for _, item := range fields["cost"].Items() {
		r.costs = append(r.costs, readCharge(item))
	}
	r.hidden = r.readHidden(fields["hide"])
	r.releasesOnError = yamlfile.Value(fields["on_error"], yamlfile.OneOf("keep", "release"), "") == "release"
	if r.releasesOnError && fields["cost"] == nil {
		fields["on_error"].Errorf("there is no cost to release; add one, or remove the line")
	}
	// The cluster assesses the input of these two classes, which must not be JSON.
	if (r.class == contract.ClassExec || r.class == contract.ClassMemoryWrite) && fields["input"] == nil {
		node.Errorf(`the class %s needs "input", the argument that holds its text`, r.class)
	}
	if r.class == contract.ClassExec && (fields["resource"] == nil || r.resource != nil && r.resource.scheme != schemeFile) {
		node.Errorf(`the class exec needs its working folder as the resource, such as "file:." or "file:{cwd}"`)
	}
	return r
}

func parseName(text string) (string, error) {
	if !contract.ValidName(text) {
		return "", errors.New("is not a name: use up to 64 of a-z, 0-9, '.', '_' and '-'")
	}
	return text, nil
}
