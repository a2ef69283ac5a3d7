package llm

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/remedy"
)

const (
	// previewFor is how long a caller must go without a refusal before its calls skip the preview again.
	previewFor = 2 * time.Second
	// journalEvery is how often a refusal that keeps recurring is journaled.
	journalEvery = 10 * time.Minute
)

// A caller is the profile's agent, or one credential.
type caller struct {
	agent   *client.Client
	mission string
	shared  budgetKey
	leases  *permit.Group

	mu sync.Mutex
	// refusedAt is zero once calls pass again.
	refusedAt time.Time
	// own is the delegation's budget that last refused it, if one has.
	own       budgetKey
	journaled map[refusalKind]time.Time
}

// A refusalKind holds nothing that a caller chooses, so there are few.
type refusalKind struct {
	code          api.Code
	holder, field string
}

func newCaller(agent *client.Client, mission string) *caller {
	shared := budgetKey{mission: mission}
	return &caller{agent: agent, mission: mission, shared: shared, own: shared, leases: permit.NewGroup(), journaled: map[refusalKind]time.Time{}}
}

// budgets lists those that its calls may be waiting for.
func (c *caller) budgets() []budgetKey {
	c.mu.Lock()
	defer c.mu.Unlock()
	return []budgetKey{c.own, c.shared}
}

func (c *caller) recentlyRefused() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.refusedAt.IsZero()
}

func (c *caller) noteRefusal(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusedAt = time.Now()
	if short, ok := shortfallOf(err); ok && c.shared.of(short.Holder) != c.shared {
		c.own = c.shared.of(short.Holder)
	}
}

func (c *caller) noteAdmitted() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.refusedAt) > previewFor {
		c.refusedAt = time.Time{}
	}
}

// dueInJournal reports whether no refusal of this kind was journaled lately, and assumes that this one will be.
func (c *caller) dueInJournal(refusal *client.Error) bool {
	kind := refusalKind{code: refusal.Code}
	if d := refusal.Details; d != nil {
		kind.holder, kind.field = d.Holder, d.Field
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	due := time.Since(c.journaled[kind]) > journalEvery
	if due {
		c.journaled[kind] = time.Now()
	}
	return due
}

// preview returns the refusal that an invoke would get now, if any.
func (c *caller) preview(ctx context.Context, args api.AdmitArgs) error {
	preview, err := c.agent.Preview(ctx, args, nil)
	switch {
	case err != nil:
		return err
	case len(preview.Variants) == 0:
		return errors.New("the cluster's preview is empty")
	case preview.Variants[0].Verdict == api.Allow:
		return nil
	}
	s := preview.Variants[0]
	return &client.Error{Code: s.Code, Details: s.Details, Message: remedy.Message(s.Message, s.Code, s.Details, args.Action.Resource)}
}

// requireLive refuses a caller whose mission or credential has ended or is suspended. It looks at nothing else.
func (c *caller) requireLive(ctx context.Context) error {
	err := c.preview(ctx, api.AdmitArgs{MissionID: c.mission, Action: api.Action{Class: contract.ClassModelCall, Resource: contract.ModelPrefix + "any/any"}})
	switch client.CodeOf(err) {
	case api.CodeClassNotAllowed, api.CodeOutOfScope, api.CodeNotInPlan, api.CodeStepExhausted, api.CodeStepOutOfOrder, api.CodePreconditionMissing,
		api.CodeProhibitedOutcome, api.CodeBudgetExhausted:
		return nil
	}
	if aboutForecastOrApproval(err) {
		return nil
	}
	return err
}

// aboutForecastOrApproval reports whether a refusal comes from the checks that follow the budget's.
func aboutForecastOrApproval(err error) bool {
	switch client.CodeOf(err) {
	case api.CodeApprovalRequired, api.CodeApprovalRejected, api.CodeForecastLimit, api.CodeForecastUnquantified, api.CodeForecastDrift, api.CodeAutonomyExhausted:
		return true
	}
	return false
}
