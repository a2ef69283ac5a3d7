package hook

import (
	"context"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/resource"
)

// unknownServer stands for the server of an MCP tool, where the host does not give it.
const unknownServer = "unknown"

// mcpTool returns the server and the tool of an MCP call. If the host leaves the server
// in doubt, it sets c.toolOn.
func (c *call) mcpTool() (server, tool string, isMCP bool) {
	e := c.event
	if text := e.fields.raw("mcp_context"); text != nil {
		context := parseObject("mcp_context", text)
		server, tool = context.text("server_name"), context.text("tool_name")
		c.fail(context.err)
		return server, tool, true
	}
	if rest, ok := strings.CutPrefix(e.tool, "mcp__"); ok {
		server, tool, _ = strings.Cut(rest, "__")
		return server, tool, true
	}
	switch name, hasPrefix := strings.CutPrefix(e.tool, "MCP:"); {
	case e.host == Gemini && strings.HasPrefix(e.tool, "mcp_"):
		c.failf("the event has no mcp_context, so the server of %.100q is not known", e.tool)
	case e.host == Cursor && hasPrefix:
		if server = e.fields.optional("mcp_server_name"); server != "" {
			return server, name, true
		}
		c.toolOn = func(pattern string) (servers, tools []string) { return []string{pattern}, []string{name} }
		return unknownServer, name, true
	case e.host == Copilot && strings.Contains(e.tool, "-"):
		// It sends SERVER-TOOL, and both may have hyphens. A tool with underscores seldom does.
		c.toolOn = func(string) (servers, tools []string) { return splitAtHyphens(e.tool) }
		servers, tools := splitAtHyphens(e.tool)
		if last := len(tools) - 1; strings.Contains(tools[last], "_") {
			return servers[last], tools[last], true
		}
		return servers[0], tools[0], true
	}
	return "", "", false
}

func splitAtHyphens(name string) (before, after []string) {
	for i, r := range name {
		if r == '-' {
			before, after = append(before, name[:i]), append(after, name[i+1:])
		}
	}
	return before, after
}

// settleServer takes a tool whose server is in doubt for one that a rule of the mission names,
// if it could be: a prohibition first, and then a rule that asks.
func (g *Governor) settleServer(ctx context.Context, r *request) error {
	view, err := g.Agent.Mission(ctx, g.Mission)
	if err != nil {
		return err
	}
	var rules []string
	for _, p := range view.Mission.ProhibitedOutcomes {
		rules = append(rules, p.ID)
	}
	for _, a := range view.Mission.RequiredApprovals {
		rules = append(rules, a.When)
	}
	for _, rule := range rules {
		_, pattern, isMCP := strings.Cut(rule, ":mcp:")
		selector, err := contract.ParseSelector(rule)
		if !isMCP || err != nil {
			continue
		}
		server, _, _ := strings.Cut(pattern, "/")
		servers, tools := r.toolOn(server)
		names := []string{r.Resource}
		for i := range servers {
			if name, err := resource.Tool(servers[i], tools[i]); err == nil {
				names = append(names, name)
			}
		}
		for _, name := range names {
			if parsed, err := contract.ParseResource(name); err == nil && selector.Names(parsed) {
				r.Resource = name
				return nil
			}
		}
	}
	return nil
}
