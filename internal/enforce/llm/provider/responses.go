package provider

import "strings"

// minResponsesOutput is the lowest max_output_tokens that OpenAI accepts.
const minResponsesOutput = 16

func (r *reader) responses() {
	root := r.root
	r.openAI()
	if r.flag(root, "background") || r.get(root, "background_options").present() {
		r.fail("background responses report their usage too late to be metered; leave out \"background\"")
	}
	old := r.get(root, "max_output_tokens")
	has := r.outputLimit(old)
	r.asked, r.minOutput = has, minResponsesOutput
	if !r.endpoint.compact && !r.endpoint.noLimits {
		r.setOutput = func(limit int64) []edit { return lower(root, old, "max_output_tokens", has, limit) }
	}
	if r.endpoint.compact {
		r.wholeWindow = true // the provider adds instructions of its own
	}
	if r.get(root, "previous_response_id").filled() || r.get(root, "conversation").filled() {
		r.unseen()
	}
	r.unboundedFields("prompt") // a stored prompt brings its own tools and settings
	if r.get(root, "context_management").filled() {
		r.unbounded("compaction during the call (context_management)")
	}
	r.responsesItems(r.get(root, "instructions"))
	r.responsesItems(r.get(root, "input"))

	tools, searches := r.get(root, "tools").list(), 0
	choice := r.get(root, "tool_choice")
	optional := len(tools) > 1 && (!choice.present() || string(choice.raw) == `"auto"`)
	for i, tool := range tools {
		if kind := r.text(tool, "type"); kind != "web_search" && !strings.HasPrefix(kind, "web_search_") {
			r.responsesTool(tool)
			continue
		}
		searches++
		r.search.remove = nil
		if searches == 1 && optional {
			r.search.remove = without(tools, i)
		}
	}
	switch {
	case searches == 0:
	case r.endpoint.compact: // it runs no tools, though Codex sends them
		r.search = search{}
	case r.endpoint.noLimits || r.endpoint.Provider != OpenAI: // a compatible server may ignore max_tool_calls
		r.search.unlimited = true
		if r.Unbounded == "" {
			r.Unbounded = unlimitedSearch
		}
	default:
		r.limitSearches(root, "max_tool_calls")
	}
}

func (r *reader) responsesTool(tool *value) {
	switch kind := r.text(tool, "type"); kind {
	case "function", "custom":
	case "namespace":
		r.responsesTools(tool)
	case "local_shell", "apply_patch":
		r.input += toolOverhead
	case "shell":
		r.input += toolOverhead
		if environment := r.get(tool, "environment"); environment.present() && r.text(environment, "type") != "local" {
			r.unbounded("a shell that the provider runs")
		}
	case "tool_search":
		r.input += toolOverhead
		if r.text(tool, "execution") != "client" {
			r.unbounded("a tool search that the provider runs")
		}
	case "computer", "computer_use_preview":
		r.image()
	default:
		r.unboundedType("a tool", kind)
	}
}

func (r *reader) responsesTools(holder *value) {
	for _, tool := range r.get(holder, "tools").list() {
		r.responsesTool(tool)
	}
}

func (r *reader) responsesItems(items *value) {
	for _, item := range items.list() {
		if item.kind() != '"' {
			r.responsesItem(item)
		}
	}
}

func (r *reader) responsesItem(item *value) {
	switch kind := r.text(item, "type"); kind {
	case "", "message", "agent_message":
		content := r.get(item, "content")
		if !content.present() { // a reference needs no type
			r.unseen()
		}
		r.openAIContent(content)
	case "function_call_output", "custom_tool_call_output":
		r.openAIContent(r.get(item, "output"))
	case "function_call", "custom_tool_call", "local_shell_call", "local_shell_call_output", "shell_call", "shell_call_output",
		"apply_patch_call", "apply_patch_call_output", "tool_search_call", "computer_call":
	case "reasoning":
		// With only an ID, the provider looks the reasoning up.
		if !r.get(item, "encrypted_content").filled() && r.get(item, "id").filled() {
			r.wholeWindow = true
		}
	case "additional_tools", "tool_search_output":
		r.responsesTools(item)
	case "configuration_update":
		if mode := r.text(r.get(item, "reasoning"), "mode"); mode != "" && mode != "standard" {
			r.unboundedType("a reasoning mode", mode)
		}
	case "compaction_trigger": // does what the compact route does, and may not obey a limit
		r.wholeWindow, r.setOutput = true, nil
	case "item_reference", "compaction", "context_compaction", "computer_call_output", "web_search_call", "file_search_call",
		"image_generation_call", "code_interpreter_call", "mcp_call", "mcp_list_tools", "mcp_approval_request":
		r.unseen()
	default:
		r.unboundedType("an input item", kind)
	}
}
