package tenantcmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

const limitHelp = `A limit is NAME=AMOUNT/WINDOW. NAME is actions, cost, tokens, runtime,
network_calls, bytes_written, bytes_egress or irreversible_actions. WINDOW is minute,
hour, day, week, month, or a length such as 6h. Put a dollar amount in single quotes.

--limit replaces the limit of the same name and window, and leaves the others.
The amount "unlimited" removes it. Days start at midnight UTC, weeks on Monday and
months on the 1st, unless --day-starts or --utc-offset moves the limits given with them.`

const (
	minuteMS = 60_000
	hourMS   = 60 * minuteMS
	dayMS    = 24 * hourMS
	weekMS   = 7 * dayMS
	// firstMondayMS is needed because the Unix epoch was a Thursday.
	firstMondayMS = 4 * dayMS
)

var namedWindows = map[string]int64{"second": 1000, "minute": minuteMS, "hour": hourMS, "day": dayMS, "week": weekMS}

// limitFlags edit a list of limits.
type limitFlags struct {
	texts                []string
	dayStarts, utcOffset string
	clear                bool
	parsed               []api.Limit
}

func (f *limitFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.texts, "limit", nil, "a limit, as `NAME=AMOUNT/WINDOW`; repeatable")
	cmd.Flags().StringVar(&f.dayStarts, "day-starts", "", "the time of day, as `HH:MM`, at which windows start")
	cmd.Flags().StringVar(&f.utcOffset, "utc-offset", "", "the time zone, as `+HH:MM` or -HH:MM; it ignores daylight saving")
	cmd.Flags().BoolVar(&f.clear, "clear-limits", false, "remove every limit that --limit does not give")
}

func (f *limitFlags) given() bool   { return f.clear || len(f.texts) > 0 }
func (f *limitFlags) shifted() bool { return f.dayStarts != "" || f.utcOffset != "" }

func (f *limitFlags) parse() error {
	if f.shifted() && len(f.texts) == 0 {
		return app.Usagef("--day-starts and --utc-offset move only the limits given with them").WithHint("add --limit")
	}
	start, err := parseDayStart(f.dayStarts, f.utcOffset)
	if err != nil {
		return err
	}
	for _, text := range f.texts {
		limit, err := parseLimit(text, start)
		if err != nil {
			return app.Usagef("the limit %.80q: %w", text, err).WithHint("write it like actions=1000/hour or, in single quotes, 'cost=$50/day'")
		}
		if slices.ContainsFunc(f.parsed, sameDimensionAndWindow(limit)) {
			return app.Usagef("the limit %.80q repeats the name and window of another", text)
		}
		f.parsed = append(f.parsed, limit)
	}
	if err := (&api.LimitsArgs{Limits: f.applyTo(nil)}).Validate(); err != nil {
		return app.Usagef("%w", err)
	}
	return nil
}

// applyTo returns the edited limits, never nil. A limit that is given again
// keeps its window's start, since moving a window resets its usage.
func (f *limitFlags) applyTo(old []api.Limit) []api.Limit {
	next := []api.Limit{}
	if !f.clear {
		next = append(next, old...)
	}
	for _, limit := range f.parsed {
		if i := slices.IndexFunc(old, sameDimensionAndWindow(limit)); i >= 0 && !f.shifted() {
			limit.OffsetMS = old[i].OffsetMS
		}
		next = slices.DeleteFunc(next, sameDimensionAndWindow(limit))
		if limit.Amount != contract.Unlimited {
			next = append(next, limit)
		}
	}
	return next
}

// parseDayStart returns how long after midnight UTC a day starts.
func parseDayStart(clock, zone string) (int64, error) {
	start, err := missionfile.ParseTimeOfDay(cmp.Or(clock, "00:00"))
	if err != nil {
		return 0, app.Usagef("--day-starts %.80q %w", clock, err)
	}
	ahead, err := missionfile.ParseUTCOffset(cmp.Or(zone, "Z"))
	if err != nil {
		return 0, app.Usagef("--utc-offset %.80q %w", zone, err)
	}
	return start - ahead, nil
}

func parseLimit(text string, dayStartMS int64) (api.Limit, error) {
	name, rate, _ := strings.Cut(text, "=")
	amountText, windowText, ok := strings.Cut(rate, "/")
	if !ok {
		return api.Limit{}, errors.New("want NAME=AMOUNT/WINDOW")
	}
	d, err := parseLimitName(name)
	if err != nil {
		return api.Limit{}, err
	}
	amountText = strings.TrimSpace(amountText)
	if d == contract.MaxCostMicros && strings.Trim(amountText, "0") == "" {
		// A shell turns an unquoted $50 into 0, which would stop every agent.
		return api.Limit{}, errors.New("the amount has no $, which the shell may have expanded; for nothing at all, write '$0'")
	}
	amount, err := missionfile.ParseAmount(d, amountText)
	if err != nil {
		return api.Limit{}, fmt.Errorf("%.80q %w", amountText, err)
	}
	if strings.EqualFold(strings.TrimSpace(windowText), string(contract.Month)) {
		return api.Limit{Dimension: d.String(), Amount: amount, CalendarMonth: true, OffsetMS: dayStartMS}, nil
	}
	window, err := parseWindow(windowText)
	if err != nil {
		return api.Limit{}, err
	}
	if window%weekMS == 0 {
		dayStartMS += firstMondayMS
	}
	return api.Limit{Dimension: d.String(), Amount: amount, WindowMS: window, OffsetMS: (dayStartMS%window + window) % window}, nil
}

func parseLimitName(text string) (contract.Dimension, error) {
	name := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "-", "_"), "max_")
	var known []string
	for d := range contract.MaxIrreversibleActions + 1 {
		if name == app.DimensionName(d) {
			return d, nil
		}
		known = append(known, app.DimensionName(d))
	}
	return 0, fmt.Errorf("%.80q cannot be limited%s", text, yamlfile.Suggest(name, known))
}

func parseWindow(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if ms, ok := namedWindows[strings.ToLower(text)]; ok {
		return ms, nil
	}
	ms, err := yamlfile.ParseDuration(text)
	if err != nil || ms <= 0 || ms > 366*dayMS {
		return 0, errors.New("the window must be minute, hour, day, week, month, or a length up to 366d such as 6h or 30d")
	}
	return ms, nil
}

func dimensionOf(limit api.Limit) contract.Dimension {
	d, _ := contract.ParseDimension(limit.Dimension)
	return d
}

func sameDimensionAndWindow(a api.Limit) func(api.Limit) bool {
	return func(b api.Limit) bool { return dimensionOf(a) == dimensionOf(b) && a.WindowMS == b.WindowMS }
}

func limitsOf(views []api.LimitView) []api.Limit {
	var limits []api.Limit
	for _, view := range views {
		limits = append(limits, view.Limit)
	}
	return limits
}

// limitChanges describes each difference in one line. No lines means nothing to send.
func limitChanges(old, next []api.Limit) []string {
	var changes []string
	for _, was := range old {
		i := slices.IndexFunc(next, sameDimensionAndWindow(was))
		if i < 0 {
			changes = append(changes, "Removed the limit "+app.FormatLimit(was)+".")
			continue
		}
		if next[i].Amount != was.Amount {
			changes = append(changes, "Changed the limit "+app.FormatLimit(was)+" to "+app.FormatLimit(next[i])+".")
		}
		if moved := next[i].OffsetMS - was.OffsetMS; moved != 0 && (was.CalendarMonth || moved%was.WindowMS != 0) {
			changes = append(changes, "Moved the window of "+app.FormatLimit(next[i])+", so its use counts from zero.")
		}
	}
	for _, limit := range next {
		if !slices.ContainsFunc(old, sameDimensionAndWindow(limit)) {
			changes = append(changes, "Added the limit "+app.FormatLimit(limit)+".")
		}
	}
	return changes
}
