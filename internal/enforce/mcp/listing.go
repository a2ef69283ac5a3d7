package mcp

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/internal/config/yamlfile"
)

// maxPages bounds how much of a server's list is read. The map is not compared with a longer one.
const maxPages = 100

// A listing compares the map with the tools that the server lists. An entry with a wrong
// name governs nothing, and nothing else would show that.
type listing struct {
	mu sync.Mutex
	// names has the tools of the pages so far, and next the cursor that continues them.
	names []string
	pages int
	next  string
	// covered says that a whole list was seen, or that the gateway has asked for one.
	covered bool
	warned  map[string]bool
}

// listTools asks the server for its tools as the client of call would, unless the list is known.
func (g *relay) listTools(call *request) {
	l := &g.listing
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.covered && len(g.Map.tools) > 0 {
		l.covered = true
		go g.requestPage(call, "")
	}
}

func (g *relay) requestPage(like *request, cursor string) {
	params := map[string]any{}
	if cursor != "" {
		params["cursor"] = cursor
	}
	g.sendOwn(like, &request{method: methodList, cursor: cursor}, "", params)
}

// listed takes the answer to a tools/list request, the client's or the gateway's.
func (g *relay) listed(r *request, result object) {
	var tools []object
	if json.Unmarshal(result["tools"], &tools) != nil {
		return
	}
	l := &g.listing
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.cursor == "" {
		l.names, l.pages = nil, 0
	} else if r.cursor != l.next || l.pages >= maxPages {
		return
	}
	l.pages, l.next = l.pages+1, result.text("nextCursor")
	for _, tool := range tools {
		name := tool.text("name")
		l.names = append(l.names, name)
		if entry, ok := g.Map.tools[fold(name)]; ok && entry.name == name {
			for _, a := range entry.arguments() {
				g.warnOnce(name+"\x00"+string(a), a.missingFrom(name, objectOf(tool["inputSchema"]), "a call without it is denied"))
			}
			for _, a := range entry.hidden {
				g.warnOnce(name+"\x00"+string(a), a.missingFrom(name, objectOf(tool["inputSchema"]), "so it hides nothing"))
			}
		}
	}
	if l.next == "" {
		l.covered = true
		for _, folded := range slices.Sorted(maps.Keys(g.Map.tools)) {
			name := g.Map.tools[folded].name
			g.warnOnce(name, g.Map.unlisted(name, l.names))
		}
	} else if r.internal {
		go g.requestPage(r, l.next)
	}
}

// warnOnce needs the listing's lock.
func (g *relay) warnOnce(subject, warning string) {
	l := &g.listing
	if warning == "" || l.warned[subject] {
		return
	}
	if l.warned == nil {
		l.warned = map[string]bool{}
	}
	l.warned[subject] = true
	g.logf("warning: %s", warning)
}

// unlisted returns a warning if the server lists no tool of that name.
func (m Map) unlisted(name string, listed []string) string {
	if slices.Contains(listed, name) {
		return ""
	}
	warning := fmt.Sprintf("the map names the tool %.100q, which the server does not list", name)
	near := yamlfile.Nearest(name, slices.DeleteFunc(slices.Clone(listed), func(tool string) bool {
		return len(tool) > maxIDBytes || m.tools[fold(tool)].name == tool
	}))
	switch _, err := m.rule(near); {
	case near == "":
		return warning
	case err != nil:
		return fmt.Sprintf("%s; did you mean %.100q? Its calls are denied", warning, near)
	}
	return fmt.Sprintf("%s; did you mean %.100q? Its calls pass as the class tool, at no cost", warning, near)
}

// arguments returns those that the rule reads.
func (r rule) arguments() []argument {
	all := []argument{r.input}
	if r.resource != nil {
		all = append(all, r.resource.arguments...)
	}
	for _, c := range r.costs {
		all = append(all, c.argument)
	}
	return slices.DeleteFunc(all, func(a argument) bool { return a == "" })
}

// missingFrom returns a warning if a tool's schema lists its properties, and a is not among them.
func (a argument) missingFrom(tool string, schema object, consequence string) string {
	keys := strings.Split(string(a), ".")
	for i, key := range keys {
		properties := objectOf(schema["properties"])
		hasMore := slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"}, func(k string) bool { return schema[k] != nil })
		if properties[key] != nil {
			schema = objectOf(properties[key])
			continue
		} else if properties == nil || hasMore {
			return ""
		}
		hint := ""
		if near := yamlfile.Nearest(key, slices.Sorted(maps.Keys(properties))); near != "" {
			keys[i] = near
			hint = fmt.Sprintf("; did you mean %.100q?", strings.Join(keys, "."))
		}
		return fmt.Sprintf("the map reads the argument %.100q of %.100q, which the tool's schema lacks, and %s%s", string(a), tool, consequence, hint)
	}
	return ""
}

// answeredList returns, and forgets, the tools/list request that a message answers, if any.
func (t *table) answeredList(from origin, envelope object) *request {
	id, ok := idKey(envelope["id"])
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.requests[key{from.scope, id}]
	if !ok || envelope["method"] != nil || r == nil || r.method != methodList {
		return nil
	}
	t.forgetLocked(r)
	return r
}
