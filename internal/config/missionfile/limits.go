package missionfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func limitFields() []string { return append(budgetFields(), "day_starts", "utc_offset") }

// readLimits follows readBudget, whose defaults it lifts.
func (r *reader) readLimits() {
	n := r.fields["limits"]
	if !n.IsMapping() {
		for _, item := range n.Items() {
			r.readContractLimit(item)
		}
		return
	}
	fields := n.Fields(limitFields()...)
	dayStart := yamlfile.Value(fields["day_starts"], ParseTimeOfDay, 0) - yamlfile.Value(fields["utc_offset"], ParseUTCOffset, 0)
	for d := range contract.Dimensions {
		list := either(fields, d.String(), BudgetName(d))
		if list != nil && d > contract.MaxFailures {
			list.Errorf("counts what exists at one time, so it has no window; put it under budget")
			continue
		}
		for _, item := range list.Items() {
			l := yamlfile.Value(item, limitParser(d, fields[d.String()] != nil), contract.Limit{})
			l.OffsetMS = l.Window.Offset(dayStart)
			r.addLimit(item, d, l)
		}
	}
}

// readContractLimit reads a limit as the contract's JSON has it.
func (r *reader) readContractLimit(n *yamlfile.Node) {
	if !n.IsMapping() || n.Entries()["dimension"] == nil {
		n.Errorf("write each limit under its budget's name, with no dash before it, as in limits: {max_cost: $50/day}")
		return
	}
	fields := n.Fields("dimension", "amount", "window", "offset_ms")
	name := required(n, fields, "dimension", yamlfile.OneOf(budgetFields()...))
	window := required(n, fields, "window", yamlfile.OneOf("hour", "day", "week", "month"))
	for d := range contract.Dimensions {
		if name != d.String() && name != BudgetName(d) {
			continue
		}
		if fields["amount"] == nil {
			n.Errorf("the field amount is missing")
		}
		r.addLimit(n, d, contract.Limit{Dimension: d.String(), Window: contract.Window(window),
			Amount: yamlfile.Value(fields["amount"], amountParser(d, name == d.String()), 0), OffsetMS: yamlfile.Value(fields["offset_ms"], parseOffsetMS, 0)})
	}
}

func parseOffsetMS(text string) (int64, error) {
	digits, negative := strings.CutPrefix(text, "-")
	ms, err := yamlfile.ParseCount(digits)
	if negative {
		ms = -ms
	}
	return ms, err
}

// addLimit skips a limit without a window, which has been reported.
func (r *reader) addLimit(n *yamlfile.Node, d contract.Dimension, l contract.Limit) {
	m := &r.mission
	switch {
	case l.Window == "":
		return
	case slices.ContainsFunc(m.Limits, func(other contract.Limit) bool { return other.Name() == l.Name() }):
		n.Errorf("has two limits for each %s; keep one", l.Window)
		return
	case r.budgets[d] == nil:
		m.Budget[d] = contract.Unlimited // or the default would end the mission before the limit is reached
	case m.Budget[d] < l.Amount && l.Amount != contract.Unlimited:
		r.budgets[d].Warnf("%s", budgetBelowLimit(m.Budget[d], l))
	}
	if l.Amount != contract.Unlimited {
		m.Limits = append(m.Limits, l)
		r.limits[d] = cmp.Or(r.limits[d], n)
	}
}

func budgetBelowLimit(budget int64, l contract.Limit) string {
	d, _ := contract.ParseDimension(l.Dimension)
	return fmt.Sprintf("%s is for the mission's whole life, so it runs out before the limit of %s does; raise it or leave it out", FormatAmount(d, budget), FormatLimit(l))
}

func limitParser(d contract.Dimension, nameHasUnit bool) func(string) (contract.Limit, error) {
	return func(text string) (contract.Limit, error) {
		amountText, windowText, _ := strings.Cut(text, "/")
		window := contract.Window(strings.ToLower(strings.TrimSpace(windowText)))
		if !slices.Contains(contract.Windows(), window) {
			return contract.Limit{}, fmt.Errorf("does not end in /hour, /day, /week or /month, as in %s/day (for several windows, write a list in [ ])",
				FormatAmount(d, max(defaultBudget[d], 1)))
		}
		amount, err := amountParser(d, nameHasUnit)(strings.TrimSpace(amountText))
		return contract.Limit{Dimension: d.String(), Amount: amount, Window: window}, err
	}
}

// FormatLimit writes a limit's amount and window as a file has them, such as "$50/day".
func FormatLimit(l contract.Limit) string {
	d, _ := contract.ParseDimension(l.Dimension)
	return FormatAmount(d, l.Amount) + "/" + string(l.Window)
}

// ParseTimeOfDay returns the milliseconds from midnight to a time such as 06:00.
func ParseTimeOfDay(text string) (int64, error) {
	t, err := time.Parse("15:04", strings.TrimSpace(text))
	if err != nil {
		return 0, errors.New("is not a time of day such as 06:00")
	}
	return int64(t.Hour()*60+t.Minute()) * 60_000, nil
}

// ParseUTCOffset returns how many milliseconds a zone such as +02:00 is ahead of UTC.
func ParseUTCOffset(text string) (int64, error) {
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			_, seconds := t.Zone()
			return int64(seconds) * 1000, nil
		}
	}
	return 0, errors.New("is not an offset such as +02:00 or -05:00")
}

func parseApprovalTimeout(text string) (int64, error) {
	ms, err := yamlfile.ParseDuration(text)
	// The contract's JSON has milliseconds. Only whole minutes are read so, or 3600 would silently be 3.6 seconds.
	if n, notCount := yamlfile.ParseCount(text); strings.Trim(text, "0123456789") == "" && notCount == nil && n%60_000 == 0 {
		ms, err = n, nil
	}
	if err == nil && (ms < 1000 || ms > contract.MaxApprovalTimeoutMS) {
		err = errors.New("is not between 1s and 30d")
	}
	return ms, err
}
