package sessions

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
)

// A note is the little that sessions need of a journal record.
type note struct {
	index, at int64
	decision  *decision
	report    *report
	answer    *answer
	events    []api.Event
	// bytes is roughly the memory that it takes.
	bytes int
}

type decision struct {
	index, at, version, cost       int64
	mission, actor                 string
	session, call, host, tool      string
	class, resource, summary, root string
	digest, authorization, request string
	code                           api.Code
	rule                           string
	// point is the digest of its restore point. Without stakes, as under rules version 1, that is not journaled.
	point     string
	hasStakes bool
}

// A report is an action's outcome.
type report struct {
	authorization string
	outcome       Outcome
	cost, sent    int64
	seen          *api.Observation
}

type answer struct{ request, text, by string }

var (
	costBudget = contract.MaxCostMicros.String()
	outcomes   = map[api.OutcomeStatus]Outcome{api.Succeeded: Succeeded, api.Failed: Failed, api.Interrupted: Interrupted, api.NotRun: NotRun}
)

// commandOf reads what it can. A refused command may lack any field, and is still to be shown.
func commandOf[Args any](r *api.Record) (api.Op, Args) {
	var command struct {
		Op   api.Op `json:"op"`
		Args Args   `json:"args"`
	}
	if r.Command != nil {
		_ = json.Unmarshal(r.Command.Body, &command)
	}
	return command.Op, command.Args
}

// noteOf returns false for a record that says nothing about a call.
func noteOf(e *api.JournalEntry) (note, bool) {
	r := &e.Record
	n := note{index: e.Index, at: r.At, events: r.Events, bytes: 256 * (1 + len(r.Events))}
	switch r.Kind {
	case api.KindDecision:
		d := decisionOf(e)
		n.decision = d
		n.bytes += 512 + len(d.session) + len(d.call) + len(d.host) + len(d.tool) + len(d.resource) + len(d.summary) + len(d.root) + len(d.rule)
	case api.KindOutcome:
		_, args := commandOf[api.OutcomeArgs](r)
		n.report = &report{args.AuthorizationID, outcomes[args.Status], r.Charge[costBudget], r.Charge[contract.MaxBytesEgress.String()], args.Observation}
		if args.Observation != nil {
			for _, name := range args.Observation.Changed {
				n.bytes += 128 + len(name)
			}
		}
	case api.KindApproval:
		op, args := commandOf[api.RequestArgs](r)
		n.answer = &answer{args.RequestID, "rejected", r.Actor}
		if op == api.OpActionApprove {
			n.answer.text = "approved"
		}
	default:
		return n, len(n.events) > 0
	}
	return n, true
}

func decisionOf(e *api.JournalEntry) *decision {
	r := &e.Record
	_, args := commandOf[api.AdmitArgs](r)
	d := &decision{index: e.Index, at: r.At, version: r.ContractSeq, cost: r.Charge[costBudget],
		mission: cmp.Or(args.MissionID, r.MissionID), actor: r.Actor,
		session: args.Context["session"], call: args.Context["call"], host: args.Context["host"], tool: args.Context["tool"],
		class: args.Action.Class, resource: args.Action.Resource, summary: app.DescribeDigest(r),
		digest: r.ActionDigest, request: r.RequestID, code: r.Code, hasStakes: args.Stakes != nil}
	if r.Verdict == api.Allow {
		d.authorization = r.AuthorizationID
	}
	if a := r.Assessment; a != nil && d.class == contract.ClassExec && a.Summary != "" {
		d.summary = a.Summary
	}
	if args.Stakes != nil {
		d.root, d.point = args.Stakes.Paths.Root, strings.TrimPrefix(args.Stakes.RestorePoint, "sha256:")
	}
	if details := r.Details; details != nil {
		d.rule = cmp.Or(strings.Join(details.Rules, ", "), details.Rule, details.Field)
	}
	return d
}

// workingFolder returns "" for an action that is no command line.
func (d *decision) workingFolder() string {
	if d.class != contract.ClassExec {
		return ""
	}
	return strings.TrimPrefix(d.resource, "file:")
}

// changed returns the absolute paths that the journal says an action changed.
func (a *action) changed() (paths []string) {
	own, isFile := strings.CutPrefix(a.resource, "file:")
	if a.report == nil || a.report.seen == nil {
		if isFile && a.class == contract.ClassFileWrite && a.outcome == Succeeded {
			return []string{own}
		}
		return nil
	}
	folders := map[string]bool{}
	for _, name := range a.report.seen.Changed {
		first, _, _ := strings.Cut(name, "/")
		switch {
		case first == "" || first == "file:":
			name = path.Clean(name[len(first):])
		case isFile && !strings.Contains(first, ":"):
			name = path.Join(own, name)
		default:
			continue // it is no file
		}
		paths, folders[path.Dir(name)] = append(paths, name), true
	}
	return slices.DeleteFunc(paths, func(name string) bool { return folders[name] })
}
