package mcp

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/resource"
)

func (m Map) rule(tool string) (rule, error) {
	r, mapped := m.tools[fold(tool)]
	switch {
	case mapped && r.name != tool:
		return rule{}, fmt.Errorf("the tool %+.100q could be taken for %q; use that name", tool, r.name)
	case mapped:
		return r, nil
	case m.denyUnmapped:
		return rule{}, fmt.Errorf("the tool %.100q is not in the gateway's map, and no others are allowed", tool)
	}
	return rule{name: tool, class: contract.ClassTool}, nil
}

// action says what a call asks for. dir is the server's folder, if that is known.
func (m Map) action(call *message, server, dir string) (action api.Action, input string, err error) {
	r, err := m.rule(call.tool())
	if err != nil {
		return action, "", err
	}
	arguments := objectOf(call.params["arguments"])
	action = api.Action{Class: r.class, Data: r.data}
	if r.resource == nil {
		action.Resource, err = resource.Tool(server, r.name)
	} else {
		action.Resource, err = r.resource.fill(arguments, cmp.Or(m.dir, dir))
	}
	if err != nil {
		return action, "", err
	}
	if action.Cost, err = total(r.costs, arguments); err != nil {
		return action, "", err
	}
	if input, err = r.inputOf(call, arguments); err != nil {
		return action, "", err
	}
	if len(r.hidden) > 0 {
		if input, err = m.hide(r.hidden, input); err != nil {
			return action, "", err
		}
	}
	action.InputDigest = contract.Digest([]byte(input))
	return action, input, action.Validate()
}

func (r rule) inputOf(call *message, arguments object) (string, error) {
	if r.input != "" {
		return r.input.text(arguments)
	}
	if len(arguments) == 0 {
		return "{}", nil
	}
	// An approval is bound to the input, and should also match a repeated call whose keys
	// are in another order.
	sorted := call.params["arguments"].Clone()
	err := sorted.Format(jsontext.ReorderRawObjects(true))
	return string(sorted), err
}
