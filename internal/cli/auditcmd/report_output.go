package auditcmd

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/report"
)

type reportOutput struct {
	api.Report
	a          *app.App
	spend, csv bool
	query      api.ReportQuery
	zone       *time.Location
}

func (o *reportOutput) grouped() bool { return o.spend || len(o.query.By) > 0 }

func (o *reportOutput) print() (err error) {
	switch {
	case o.a.JSON:
		err = o.printJSON()
	case o.csv && o.grouped():
		err = writeCSV(o.a, o.groupColumns(), o.Groups)
	case o.csv:
		err = writeCSV(o.a, o.actionColumns(), o.Actions)
	case len(o.Actions)+len(o.Groups) == 0:
		o.a.Notef("No action matches%s.\n", o.period())
	case o.grouped():
		writeTable(o.a, o.groupColumns(), append(o.Groups, o.total()...))
	default:
		writeTable(o.a, o.actionColumns(), o.Actions)
	}
	if o.CompleteFrom != 0 {
		o.a.Warnf("the period reaches into archived records, so actions decided up to %s may be missing; name the archives and an export with --from",
			o.time(o.CompleteFrom))
	}
	if slices.ContainsFunc(o.Actions, func(row api.ReportAction) bool { return row.ApproversIncomplete }) {
		o.a.Warnf("some approvals are in archived records, and are shown as %q; name the archives and an export with --from", archivedApprover)
	}
	return err
}

func (o *reportOutput) time(at int64) string {
	return time.UnixMilli(at).In(o.zone).Format(time.RFC3339)
}

func (o *reportOutput) period() (text string) {
	if o.query.Since != 0 {
		text += " from " + o.time(o.query.Since)
	}
	if o.query.Until != 0 {
		text += " before " + o.time(o.query.Until)
	}
	return text
}

func (o *reportOutput) printJSON() error {
	result := struct {
		Since        int64              `json:"since,omitzero"`
		Until        int64              `json:"until,omitzero"`
		Zone         string             `json:"zone"`
		Size         int64              `json:"size"`
		CompleteFrom int64              `json:"complete_from,omitzero"`
		By           []string           `json:"by,omitempty"`
		Groups       []api.ReportGroup  `json:"groups,omitzero"`
		Actions      []api.ReportAction `json:"actions,omitzero"`
	}{Since: o.query.Since, Until: o.query.Until, Zone: o.query.Zone, Size: o.Size, CompleteFrom: o.CompleteFrom, By: o.query.By}
	if o.grouped() {
		result.Groups = append([]api.ReportGroup{}, o.Groups...)
	} else {
		result.Actions = append([]api.ReportAction{}, o.Actions...)
	}
	return o.a.Result(result, nil)
}

// total returns a table's last row, if it has several groups.
func (o *reportOutput) total() []api.ReportGroup {
	if len(o.Groups) < 2 {
		return nil
	}
	sum := api.ReportGroup{Keys: slices.Repeat([]string{" "}, len(o.query.By))}
	sum.Keys[0] = "TOTAL"
	for i := range o.Groups {
		g := &o.Groups[i]
		sum.Count, sum.Succeeded, sum.Failed, sum.Approved = sum.Count+g.Count, sum.Succeeded+g.Succeeded, sum.Failed+g.Failed, sum.Approved+g.Approved
		sum.Held.CostMicros = min(sum.Held.CostMicros+g.Held.CostMicros, contract.Unlimited)
		totals := usedFields(&sum.Used)
		for j, amount := range usedFields(&g.Used) {
			*totals[j] = min(*totals[j]+*amount, contract.Unlimited)
		}
	}
	return []api.ReportGroup{sum}
}

var usedNames = [...]string{"actions", "cost", "tokens", "runtime_ms", "network_calls", "bytes_written", "bytes_egress"}

func usedFields(a *api.ReportAmounts) [len(usedNames)]*int64 {
	return [...]*int64{&a.Actions, &a.CostMicros, &a.Tokens, &a.RuntimeMS, &a.NetworkCalls, &a.BytesWritten, &a.BytesEgress}
}

// A column is one of CSV, and of a table unless it is optional and has no value in any row.
type column[Row any] struct {
	name     string
	optional bool
	text     func(*Row) string // empty for no value
	number   func(*Row) int64  // in place of text
	money    bool
}

func usedColumns[Row any](used func(*Row) *api.ReportAmounts) (columns []column[Row]) {
	for i, name := range usedNames {
		columns = append(columns, column[Row]{name: name, optional: i > 1, money: name == "cost", number: func(r *Row) int64 { return *usedFields(used(r))[i] }})
	}
	return columns
}

func (o *reportOutput) groupColumns() (columns []column[api.ReportGroup]) {
	type group = api.ReportGroup
	for i, name := range o.query.By {
		columns = append(columns, column[group]{name: name, text: func(g *group) string { return g.Keys[i] }})
	}
	used := usedColumns(func(g *group) *api.ReportAmounts { return &g.Used })
	if o.spend {
		return append(append(columns, used...), column[group]{name: "held", optional: true, money: true, number: func(g *group) int64 { return g.Held.CostMicros }})
	}
	return append(columns, column[group]{name: "count", number: func(g *group) int64 { return g.Count }},
		column[group]{name: "succeeded", number: func(g *group) int64 { return g.Succeeded }},
		column[group]{name: "failed", number: func(g *group) int64 { return g.Failed }},
		column[group]{name: "approved", number: func(g *group) int64 { return g.Approved }}, used[1])
}

const archivedApprover = "(archived)"

func (o *reportOutput) actionColumns() []column[api.ReportAction] {
	type row = api.ReportAction
	columns := []column[row]{
		{name: "index", number: func(r *row) int64 { return r.Index }},
		{name: "time", text: func(r *row) string { return o.time(r.At) }},
		{name: "mission", text: func(r *row) string { return r.MissionID }},
		{name: "agent", text: func(r *row) string { return r.Agent }},
		{name: "credential", optional: true, text: func(r *row) string { return r.Credential }},
		{name: "class", text: func(r *row) string { return r.Class }},
		{name: "resource", text: func(r *row) string { return r.Resource }},
		{name: "status", text: func(r *row) string { return r.Status }},
	}
	if o.query.Status == report.Denied {
		return append(columns, column[row]{name: "code", text: func(r *row) string { return string(r.Code) }},
			column[row]{name: "asked", money: true, number: func(r *row) int64 { return r.AskedMicros }})
	}
	return append(append(columns, usedColumns(func(r *row) *api.ReportAmounts { return &r.Used })[1:]...),
		column[row]{name: "held", optional: true, money: true, number: func(r *row) int64 { return r.Held.CostMicros }},
		column[row]{name: "approved_by", text: func(r *row) string {
			if r.ApproversIncomplete {
				return strings.Join(append(slices.Clip(r.Approvers), archivedApprover), " ")
			}
			return strings.Join(r.Approvers, " ")
		}})
}

func (c *column[Row]) hasValue(rows []Row) bool {
	for i := range rows {
		if c.text != nil && c.text(&rows[i]) != "" || c.number != nil && c.number(&rows[i]) != 0 {
			return true
		}
	}
	return false
}

func writeTable[Row any](a *app.App, columns []column[Row], rows []Row) {
	columns = slices.DeleteFunc(columns, func(c column[Row]) bool { return c.optional && !c.hasValue(rows) })
	header, cells := make([]string, len(columns)), make([][]any, len(rows))
	for j, c := range columns {
		header[j] = strings.ToUpper(strings.ReplaceAll(c.name, "_", " "))
		for i := range rows {
			switch {
			case c.text != nil:
				cells[i] = append(cells[i], cmp.Or(c.text(&rows[i]), "-"))
			case c.money:
				cells[i] = append(cells[i], yamlfile.FormatMoney(c.number(&rows[i])))
			default:
				cells[i] = append(cells[i], c.number(&rows[i]))
			}
		}
	}
	a.Table(header, cells)
}

func writeCSV[Row any](a *app.App, columns []column[Row], rows []Row) error {
	w, line := csv.NewWriter(a.Stdout), make([]string, len(columns))
	for j, c := range columns {
		if line[j] = c.name; c.money {
			line[j] += "_usd"
		}
	}
	_ = w.Write(line) // Error reports it
	for i := range rows {
		for j, c := range columns {
			switch {
			case c.text != nil:
				line[j] = inertCell(c.text(&rows[i]))
			case c.money:
				micros := c.number(&rows[i])
				line[j] = fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6)
			default:
				line[j] = strconv.FormatInt(c.number(&rows[i]), 10)
			}
		}
		_ = w.Write(line) // likewise
	}
	w.Flush()
	return w.Error()
}

// inertCell puts an apostrophe before each sign that could start a formula: at the start, and after a
// semicolon or a comma, where a spreadsheet that expects the other separator would begin a cell.
func inertCell(text string) string {
	var out strings.Builder
	start := true
	for _, r := range app.Sanitize(text) {
		if start && strings.ContainsRune("=+-@＝＋－＠", r) {
			out.WriteByte('\'')
		}
		out.WriteRune(r)
		start = r == ';' || r == ',' || start && (r == ' ' || r == '"')
	}
	return out.String()
}
