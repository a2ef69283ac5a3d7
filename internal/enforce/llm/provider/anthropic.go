package provider

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

// minThinking is the lowest budget_tokens that Anthropic accepts. max_tokens must be higher than the budget.
const minThinking = 1024

// A messagesReader reads Anthropic's Messages.
type messagesReader struct {
	*reader
	toolSizes  map[string]int64
	references []string // to tools, by name
}

func (r *reader) messages(header http.Header) {
	root := r.root
	r.Stream = r.flag(root, "stream")
	// service_tier changes no rate. Without a region, the workspace's settings choose one.
	r.bound.Tier, r.bound.Region = r.option("speed", ""), r.option("inference_geo", price.Auto)
	if strings.Contains(strings.ToLower(strings.Join(header.Values("Anthropic-Beta"), ",")), "context-1m") {
		r.minWindow = 1_000_000
	}
	r.messagesLimit()
	r.cacheControls(root)
	r.unboundedFields("fallbacks", "compaction", "mcp_servers", "container")
	for _, e := range r.get(r.get(root, "context_management"), "edits").list() {
		if kind := r.text(e, "type"); !isVersionOf(kind, "clear_thinking", "clear_tool_uses") {
			r.unboundedType("a context edit", kind)
		}
	}

	m := messagesReader{reader: r, toolSizes: map[string]int64{}}
	for _, tool := range r.get(root, "tools").list() {
		m.tool(tool)
	}
	m.blocks(r.get(root, "system"))
	for _, message := range r.get(root, "messages").list() {
		m.blocks(r.get(message, "content"))
	}
	// The provider writes out a tool's definition for each reference to it.
	for _, name := range m.references {
		r.input += m.toolSizes[name]
	}
}

func (r *reader) messagesLimit() {
	root, old := r.root, r.get(r.root, "max_tokens")
	if !old.present() {
		r.fail("%q is required", "max_tokens")
	}
	asked := r.number(old, 0, maxCount-1) // 0 only fills the cache
	thinking := r.get(root, "thinking")
	oldBudget := r.get(thinking, "budget_tokens")
	budget := r.number(oldBudget, 0, maxCount)
	r.asked = asked
	if budget > 0 {
		r.minOutput = minThinking + 1
	}
	r.setOutput = func(limit int64) []edit {
		edits := lower(root, old, "max_tokens", asked, limit)
		// A new budget invalidates the cached messages, so one that is still valid stays. Otherwise half is left for the answer.
		if limit < asked && budget >= limit {
			edits = append(edits, set(thinking, oldBudget, "budget_tokens", strconv.FormatInt(max(limit/2, minThinking), 10)))
		}
		return edits
	}
}

// isVersionOf reports whether kind is one of the names followed by a date, as in bash_20250124.
func isVersionOf(kind string, names ...string) bool {
	for _, name := range names {
		if date, ok := strings.CutPrefix(kind, name+"_"); ok && len(date) == 8 && strings.Trim(date, "0123456789") == "" {
			return true
		}
	}
	return false
}

func (m *messagesReader) tool(tool *value) {
	size := int64(len(tool.raw))
	switch kind := m.text(tool, "type"); {
	case kind == "" || kind == "custom":
	case isVersionOf(kind, "bash", "text_editor", "memory"):
		m.input += toolOverhead
		size += toolOverhead
	case isVersionOf(kind, "computer", "computer_toolset", "browser_toolset"):
		m.image()
	case isVersionOf(kind, "web_search"):
		m.webSearch(tool, kind)
	default:
		m.unboundedType("a tool", kind)
	}
	name := m.text(tool, "name")
	m.toolSizes[name] = max(m.toolSizes[name], size)
}

func (m *messagesReader) webSearch(tool *value, kind string) {
	// Later versions filter their results by running code, unless only the model may call them.
	callers := m.get(tool, "allowed_callers").list()
	direct := len(callers) == 1 && m.unquote(callers[0], "allowed_callers") == "direct" || len(callers) == 0 && kind == "web_search_20250305"
	switch {
	case !direct:
		m.unbounded(`a web search that can run code (its allowed_callers is not ["direct"])`)
	case m.search.limit > 0:
		m.unbounded("more than one web search tool")
	default:
		m.limitSearches(tool, "max_uses")
	}
}

// blocks reads a string or a list of content blocks.
func (m *messagesReader) blocks(content *value) {
	for _, block := range content.list() {
		if block.kind() == '"' {
			continue
		}
		switch kind := m.text(block, "type"); kind {
		case "text", "thinking", "redacted_thinking", "tool_use", "server_tool_use", "mcp_tool_use", "tool_removal", "fallback":
		case "tool_result", "mcp_tool_result":
			m.blocks(m.get(block, "content"))
		case "tool_reference":
			m.references = append(m.references, m.text(block, "tool_name"), m.text(block, "name"))
		case "tool_addition":
			m.blocks(m.get(block, "tool"))
		case "tool_definition":
			if definition := m.get(block, "definition"); definition.present() {
				m.tool(definition)
			} else {
				m.unboundedType("content", kind)
			}
		case "compaction":
			m.image()
			m.blocks(m.get(block, "tool_changes"))
		case "image", "document", "search_result", "browser_state", "web_search_tool_result", "web_fetch_tool_result",
			"advisor_tool_result", "code_execution_tool_result", "bash_code_execution_tool_result",
			"text_editor_code_execution_tool_result", "tool_search_tool_result":
			m.image()
		default:
			m.unboundedType("content", kind)
		}
	}
}
