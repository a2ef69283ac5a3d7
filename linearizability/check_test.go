package linearizability

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func op(r Request, code string) Operation { return Operation{Mission: "m", Request: r, Code: code} }

func ok(r Request) Operation { return op(r, OK) }

func saw(v View) Operation {
	return Operation{Mission: "m", Request: Request{Kind: Read}, Code: OK, View: v}
}

var (
	first  = Request{Kind: Install, Version: 1, Seq: 1, Amount: 10, Approved: true}
	second = Request{Kind: Install, Version: 2, Base: 1, Seq: 2, Amount: 9}
	cancel = Request{Kind: Cancel}
)

func spend(ticket int, cost int64) Request {
	return Request{Kind: Invoke, Ticket: ticket, Amount: cost}
}
func hold(ticket int, cost int64) Request { return Request{Kind: Admit, Ticket: ticket, Amount: cost} }
func run(ticket int) Request              { return Request{Kind: Dispatch, Ticket: ticket} }

func guarded(ticket int) Request {
	return Request{Kind: Invoke, Ticket: ticket, Amount: 1, Guarded: true}
}

func by(actor int, r Request) Request {
	r.Actor = actor
	return r
}

// sequential puts the operations one after another, after the first version.
func sequential(operations ...Operation) *History {
	h := &History{Operations: append([]Operation{ok(first)}, operations...)}
	for i := range h.Operations {
		h.Operations[i].Call, h.Operations[i].Return = time.Duration(2*i), time.Duration(2*i+1)
	}
	return h
}

func legal(t *testing.T, h *History) bool {
	t.Helper()
	result, err := h.Check(time.Minute)
	if err != nil || len(result.Undecided) > 0 {
		t.Fatalf("%v, %+v", err, result)
	}
	return result.Err() == nil
}

// Each history is legal if its last operation is refused, and illegal if it succeeds.
func TestTheModelAllowsOnlyTheRefusal(t *testing.T) {
	child := Request{Kind: Delegate, Delegate: 1, Amount: 5}
	grandchild := Request{Kind: Delegate, Actor: 1, Delegate: 2, Amount: 5}
	asked, yes := op(guarded(0), "APPROVAL_REQUIRED"), ok(Request{Kind: Approve, Seq: 1})
	for name, operations := range map[string][]Operation{
		"overspend":                   {ok(spend(0, 6)), op(spend(1, 5), "BUDGET_EXHAUSTED")},
		"spending a hold":             {ok(hold(0, 6)), op(spend(1, 5), "BUDGET_EXHAUSTED")},
		"use carried over":            {ok(spend(0, 9)), ok(second), op(spend(1, 1), "BUDGET_EXHAUSTED")},
		"a cost that rose":            {ok(spend(0, 1)), ok(Request{Kind: Outcome, Amount: 10}), op(spend(1, 1), "BUDGET_EXHAUSTED")},
		"past an ancestor":            {ok(child), ok(grandchild), ok(by(1, spend(0, 3))), op(by(2, spend(1, 3)), "BUDGET_EXHAUSTED")},
		"a wider delegation":          {op(Request{Kind: Delegate, Delegate: 1, Amount: 11}, "DELEGATION_TOO_WIDE")},
		"a revoked ancestor":          {ok(child), ok(grandchild), ok(Request{Kind: Revoke, Delegate: 1}), op(by(2, spend(0, 1)), "DELEGATION_ENDED")},
		"dispatch after cancel":       {ok(hold(0, 1)), ok(cancel), op(run(0), "MISSION_CANCELLED")},
		"two dispatches":              {ok(hold(0, 1)), ok(run(0)), op(run(0), "ALREADY_DISPATCHED")},
		"a void admission":            {ok(hold(0, 1)), ok(second), op(run(0), "ADMISSION_VOID")},
		"two outcomes":                {ok(spend(0, 1)), ok(Request{Kind: Outcome}), op(Request{Kind: Outcome}, "ALREADY_SETTLED")},
		"two on one base":             {ok(second), op(Request{Kind: Install, Version: 3, Base: 1, Seq: 2, Amount: 1}, "STALE_BASE")},
		"rollback":                    {ok(second), op(Request{Kind: Install, Version: 1, Base: 2, Seq: 3, Amount: 10, Approved: true}, "VERSION_ROLLBACK")},
		"silent widening":             {op(Request{Kind: Install, Version: 2, Base: 1, Seq: 2, Amount: 11}, "WIDENING_NOT_APPROVED")},
		"an approval reused":          {asked, yes, ok(guarded(1)), op(guarded(2), "APPROVAL_REQUIRED")},
		"an approval outdated":        {asked, yes, ok(second), op(guarded(1), "APPROVAL_REQUIRED")},
		"a hold that no longer fits":  {ok(Request{Kind: Raise}), ok(hold(0, 5)), ok(spend(1, 1)), ok(Request{Kind: Outcome, Ticket: 1, Amount: 6}), op(run(0), "BUDGET_EXHAUSTED")},
		"an admission before a raise": {ok(hold(0, 1)), ok(Request{Kind: Raise}), op(run(0), "ADMISSION_VOID")},
		"an approval before a raise":  {asked, yes, ok(Request{Kind: Raise}), op(guarded(1), "APPROVAL_REQUIRED")},
	} {
		if !legal(t, sequential(operations...)) {
			t.Errorf("%s: the refusal is illegal", name)
		}
		operations[len(operations)-1].Code = OK
		if legal(t, sequential(operations...)) {
			t.Errorf("%s: success is legal", name)
		}
	}
}

func TestUntilTheRaiseAHoldIsDispatchedWhateverWasReported(t *testing.T) {
	if !legal(t, sequential(ok(hold(0, 5)), ok(spend(1, 1)), ok(Request{Kind: Outcome, Ticket: 1, Amount: 6}), ok(run(0)))) {
		t.Error("the dispatch is illegal")
	}
}

func TestARefusalNeedsItsCause(t *testing.T) {
	for _, code := range []string{"BUDGET_EXHAUSTED", "MISSION_CANCELLED", "APPROVAL_REQUIRED", "SOMETHING_ELSE"} {
		if legal(t, sequential(op(spend(0, 10), code))) {
			t.Errorf("%s is legal", code)
		}
	}
}

func TestAnOldViewIsLegalOnlyDuringTheWrite(t *testing.T) {
	h := sequential(ok(cancel), saw(View{Seq: 1, Version: 1, Limit: 10}))
	if legal(t, h) {
		t.Error("a stale read is legal")
	}
	if h.Operations[1].Return = h.Operations[2].Call; !legal(t, h) {
		t.Error("a concurrent read is illegal")
	}
}

func TestAnUnknownOutcomeHappensLateOrNeverButOnce(t *testing.T) {
	used := func(n int64) Operation { return saw(View{Seq: 1, Version: 1, Limit: 10, Used: n}) }
	for _, c := range []struct {
		code  string
		reads []Operation
		want  bool
	}{
		{Unknown, []Operation{used(0), used(0)}, true},
		{Unknown, []Operation{used(0), used(3)}, true},
		{Unknown, []Operation{used(3), used(0)}, false},
		{Unknown, []Operation{used(3), used(6)}, false},
		{Unavailable, []Operation{used(0)}, true},
		{Unavailable, []Operation{used(3)}, false},
	} {
		if got := legal(t, sequential(slices.Insert(c.reads, 0, op(spend(0, 3), c.code))...)); got != c.want {
			t.Errorf("%s, then %+v: legal is %t", c.code, c.reads, got)
		}
	}
}

func TestAnAdmissionExpiresOnlyInItsTime(t *testing.T) {
	h := sequential(ok(hold(0, 1)), op(run(0), "ADMISSION_EXPIRED"))
	if legal(t, h) {
		t.Error("it may expire at once")
	}
	if h.Operations[2].Return = 31 * time.Second; !legal(t, h) {
		t.Error("it may not expire")
	}
}

func TestRunningOutOfTimeIsAFailure(t *testing.T) {
	if result, err := sequential().Check(0); err != nil || result.Err() == nil {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestASavedHistoryLoads(t *testing.T) {
	h := sequential(op(spend(0, 3), Unknown), saw(View{Seq: 1, Version: 1, Limit: 10}))
	h.Faults = []Fault{{Name: "pause", Detail: "n1", Start: 1, End: 4}}
	var file bytes.Buffer
	if err := h.Save(&file); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{file.String(), "\ufeff" + strings.ReplaceAll(file.String(), "\n", "\r\n\r\n")} {
		if loaded, err := Load(strings.NewReader(text)); err != nil || !reflect.DeepEqual(loaded, h) {
			t.Errorf("%+v, %v", loaded, err)
		}
	}
	for _, text := range []string{"", "{}", file.String() + "{}", file.String()[:file.Len()-9]} {
		if _, err := Load(strings.NewReader(text)); err == nil {
			t.Errorf("%q loads", text)
		}
	}
	if _, err := sequential(ok(run(MaxTickets))).Check(time.Minute); err == nil {
		t.Error("a ticket out of range is checked")
	}
}

func TestTheViewMarksFaultsAndEscapesMarkup(t *testing.T) {
	h := sequential(op(spend(0, 3), Unknown), op(spend(1, 3), "<img>"))
	h.Faults = []Fault{{Name: "one-way", Detail: "<img>", Start: 1, End: 4}}
	result, _ := h.Check(time.Minute)
	var page strings.Builder
	if err := h.WriteHTML(&page, result); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); !strings.Contains(text, "one-way") || strings.Count(text, "‹img›") != 2 {
		t.Error("the page lacks the fault or the operation")
	}
}
