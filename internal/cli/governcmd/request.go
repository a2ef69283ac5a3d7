package governcmd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/remedy"
)

const digestPrefix = "sha256:"

func shortID(id string) string {
	id = strings.TrimPrefix(id, digestPrefix)
	return id[:min(len(id), 12)]
}

// findRequest connects, and returns the one request whose id starts with prefix.
func findRequest(ctx context.Context, a *app.App, mission, prefix string) (*session, *api.RequestView, error) {
	hex := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(prefix)), digestPrefix)
	if hex == "" || strings.Trim(hex, "0123456789abcdef") != "" {
		return nil, nil, app.Usagef("%.80q is not a prefix of a request's id", prefix).WithHint("'cainctl approvals' lists them")
	}
	s, err := missionReader(ctx, a, mission)
	if err != nil {
		return nil, nil, err
	}
	requests, err := client.Collect(s.Requests(ctx, mission, ""))
	if err != nil {
		return nil, nil, err
	}
	r, err := pickRequest(requests, hex)
	return s, r, err
}

func pickRequest(requests []api.RequestView, hex string) (*api.RequestView, error) {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r api.RequestView) bool { return !strings.HasPrefix(r.RequestID, digestPrefix+hex) })
	switch len(requests) {
	case 0:
		return nil, app.Refusedf(api.CodeRequestNotFound, "no request's id starts with %.80s; it may have been used, or have expired", hex).
			WithHint("'cainctl approvals' lists the pending ones")
	case 1:
		return &requests[0], nil
	}
	return nil, app.Usagef("%d requests have an id that starts with %s", len(requests), hex).WithHint("give more of the id")
}

func checkRequest(r *api.RequestView, cluster string) error {
	problem := app.RequestMismatch(r, cluster)
	if problem == "" {
		return nil
	}
	return app.Failf("request %s cannot be trusted: %s", shortID(r.RequestID), problem).
		WithHint("nothing was signed; a node may be faulty, or the agent's client wrote the action in a form that cainctl cannot reproduce")
}

// withApproval returns the request as it is once name has approved.
func withApproval(r *api.RequestView, name string) *api.RequestView {
	next := *r
	next.ApprovedBy = append(slices.Clone(r.ApprovedBy), name)
	return &next
}

func styledStatus(r *api.RequestView) app.Styled {
	switch r.Status {
	case api.RequestApproved:
		return app.Green.Of("approved")
	case api.RequestRejected:
		return app.Red.Of("rejected by " + r.RejectedBy)
	}
	if r.Repeat {
		return app.Yellow.Of("a repeat, waiting for " + r.Needs())
	}
	return app.Yellow.Of("waiting for " + r.Needs())
}

// repeatNote is empty unless the request repeats one that was approved and used.
func repeatNote(r *api.RequestView) any {
	if !r.Repeat {
		return ""
	}
	return app.Red.Of("this credential has already used an approval of the same action; approving lets it run again")
}

func briefAction(r *api.RequestView) string {
	return r.Action.Class + " " + app.Brief(cmp.Or(r.Summary, r.Action.Resource), summaryWidth)
}

func fieldPrinter(printf func(string, ...any)) func(name string, value any) {
	return func(name string, value any) {
		if value != "" {
			printf("  %-12s %s\n", name, value)
		}
	}
}

// printRequest shows all that an approver should consider. printf sanitizes each value.
func printRequest(printf func(string, ...any), r *api.RequestView) {
	field := fieldPrinter(printf)
	printf("Request %s\n", app.Bold.Of(r.RequestID))
	field("Status", styledStatus(r))
	field("Reason", r.Reason)
	field("Mission", r.MissionID)
	field("Agent", r.Actor)
	field("Executor", r.Executor)
	field("Class", r.Action.Class)
	field("Resource", r.Action.Resource)
	field("Rule", remedy.Rules(r.Rules))
	field("Always", remedy.Always(r))
	field("Effects", join(r.Effects))
	field("Hazards", forecast.DescribeHazards(r.Hazards))
	field("Stakes", forecast.DescribeStakes(r.Hazards, r.Stakes))
	field("Risk", string(r.Risk))
	field("Stated cost", formatCost(r.Action.Cost))
	field("Data", strings.Join(r.Action.Data, ", "))
	for _, key := range slices.Sorted(maps.Keys(r.Context)) {
		field("Agent's note", key+"="+r.Context[key])
	}
	field("Repeat", repeatNote(r))
	field("Approvers", join(r.Approvers))
	field("Approved by", strings.Join(r.ApprovedBy, ", "))
	field("Expires", yamlfile.FormatTime(r.ExpiresAt))
	if r.Summary != "" {
		printf("\nInput:\n")
	}
	printInput(printf, r)
	for _, note := range app.InputNotes(r) {
		printf("%s\n", note)
	}
}

// printInput shortens a run of blank lines, which could push the start of the input off the screen.
func printInput(printf func(string, ...any), r *api.RequestView) {
	if r.Summary == "" {
		return
	}
	bothBlank := func(a, b string) bool { return strings.TrimSpace(a+b) == "" }
	for _, line := range slices.CompactFunc(strings.Split(r.Summary, "\n"), bothBlank) {
		printf("  | %s\n", app.Bold.Of(line))
	}
}
