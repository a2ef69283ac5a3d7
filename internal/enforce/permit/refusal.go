package permit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/remedy"
)

// Pending says that an action still awaits approval. It wraps the refusal.
type Pending struct {
	RequestID string
	// Needs says whose approval is missing.
	Needs string
	// Summary is the action's input with credentials masked, after its resource unless it is a command line.
	Summary string
	// Why gives the rules that asked, the amount, the hazards and the stakes, as far as there are any.
	Why string
	// Always gives the line of the mission file that would allow the action, or why there is none.
	Always string

	opened  bool
	refusal error
}

func (p *Pending) Error() string {
	return fmt.Sprintf("request %s is still open: %v", p.RequestID, p.refusal) + p.Because()
}

// Because returns Why and Always as the end of a sentence.
func (p *Pending) Because() string { return strings.TrimSuffix("; "+p.Why, "; ") + "; " + p.Always }

func (p *Pending) Unwrap() error { return p.refusal }

// pendingRequest returns nil unless err is a refusal for want of an approval.
func pendingRequest(err error, args api.AdmitArgs, input *string) *Pending {
	refusal, ok := errors.AsType[*client.Error](err)
	var result api.AdmitResult
	needsApproval := ok && refusal.Code == api.CodeApprovalRequired && json.Unmarshal(refusal.Result, &result) == nil
	if !needsApproval || result.RequestID == "" {
		return nil
	}
	request := requestOf(args, input)
	request.Summaries = true
	assessment, brief := new(assess.Assess(request)), *refusal
	var record api.Record
	if refusal.Receipt != nil && json.Unmarshal([]byte(refusal.Receipt.Record), &record) == nil && record.Assessment != nil {
		assessment.Effects = record.Assessment.Effects // the policy may have declared a tool's
	}
	view := remedy.RequestOf(args, assessment, cmp.Or(refusal.Details, &api.Details{}).Rules)
	brief.Message = "the action needs the approval of " + result.Needs() // Why has the rules
	p := &Pending{RequestID: result.RequestID, Needs: result.Needs(), Summary: view.Summary, Why: remedy.Why(view), Always: remedy.Always(view), refusal: &brief}
	if args.Action.Class != contract.ClassExec {
		p.Summary = strings.TrimSpace(args.Action.Class + " " + args.Action.Resource + " " + p.Summary)
	}
	p.opened = slices.ContainsFunc(record.Events, func(e api.Event) bool { return e.Type == api.EventRequestOpened && e.ID == p.RequestID })
	return p
}

// withRemedy adds to a refusal the change to the mission file that would lift it.
func withRemedy(err error, action api.Action) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		refusal.Message = remedy.Message(refusal.Message, refusal.Code, refusal.Details, action.Resource)
	}
	return err
}
