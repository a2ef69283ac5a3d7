package permit

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
)

// stakesRules is the first rules version that has stakes.
const stakesRules = 2

// sendStakes leaves the stakes out for a cluster that does not know them. It learns that from a
// refusal, and the client remembers it for a while.
func sendStakes[T any](ctx context.Context, agent *client.Client, args api.AdmitArgs, send func(api.AdmitArgs) (T, error)) (T, error) {
	if rules := agent.RecentRules(); rules != 0 && rules < stakesRules {
		args.Stakes = nil
	}
	result, err := send(args)
	// To a node of the first release, they are an unknown field.
	if code := client.CodeOf(err); args.Stakes == nil || code != api.CodeUpgradeRequired && code != api.CodeMalformed {
		return result, err
	}
	rules, readErr := agent.Rules(ctx)
	if readErr != nil {
		return result, err
	}
	if rules < stakesRules {
		args.Stakes = nil
	} else if client.CodeOf(err) == api.CodeMalformed {
		return result, err
	}
	return send(args)
}

// Previewed is the cluster's preview of an action, and what this program found out about it.
type Previewed struct {
	api.Preview
	Hazards []forecast.Hazard `json:"hazards,omitempty"`
	Stakes  *forecast.Stakes  `json:"stakes,omitzero"`
	Risk    contract.Risk     `json:"risk,omitzero"`
}

// Preview asks how an action would be decided, with the stakes that its runner would measure.
// It saves nothing. store is as in Workspace.
func Preview(ctx context.Context, agent *client.Client, args api.AdmitArgs, input *string, store string) (p Previewed, err error) {
	w := &Workspace{Store: store, preview: true}
	dir, err := filepath.Abs(".")
	if err != nil {
		return p, err
	}
	switch path, isFile := strings.CutPrefix(args.Action.Resource, "file:"); {
	case isFile && args.Action.Class == contract.ClassExec:
		dir = path
	case isFile:
		w.Files = []string{path}
	}
	w.Dir = dir
	args.Stakes = w.measure(ctx, args.Action, input)
	p.Preview, err = sendStakes(ctx, agent, args, func(args api.AdmitArgs) (api.Preview, error) { return agent.Preview(ctx, args, input) })
	p.Hazards, p.Stakes = assess.Assess(requestOf(args, input)).Hazards, args.Stakes
	if p.Forecast != nil {
		p.Risk = p.Forecast.Risk()
	}
	return p, err
}

// requestOf returns an action as the leader will assess it.
func requestOf(args api.AdmitArgs, input *string) assess.Request {
	return assess.Request{Class: args.Action.Class, Resource: args.Action.Resource, Input: input, Paths: cmp.Or(args.Stakes, &forecast.Stakes{}).Paths}
}
