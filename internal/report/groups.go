package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
)

// MaxGroups bounds a report's memory and its reply.
const MaxGroups = 100_000

// Keys lists what a report can be grouped by.
func Keys() []string {
	return []string{"hour", "day", "week", "month", "agent", "credential", "mission", "class", "resource", "approver", "status"}
}

type group struct {
	api.ReportGroup
	used, held Amounts
}

type groups struct {
	by      []string
	zone    *time.Location
	byKey   map[string]*group // by its keys, each followed by a zero byte
	key     []byte
	hour    hour // of the last action
	tooMany bool
}

func newGroups(by []string, zone *time.Location) *groups {
	return &groups{by: by, zone: zone, byKey: map[string]*group{}}
}

func (gs *groups) appendKey(key []byte, name string, a *action) []byte {
	switch name {
	case "agent":
		return append(key, a.Agent...)
	case "credential":
		return append(key, a.Credential...)
	case "mission":
		return append(key, a.MissionID...)
	case "class":
		return append(key, a.Class...)
	case "resource":
		return append(key, a.Resource...)
	case "status":
		return append(key, a.Status...)
	case "approver": // together, so that no action counts twice
		return append(key, strings.Join(a.Approvers, " ")...)
	}
	if a.At < gs.hour.from || a.At >= gs.hour.to {
		gs.hour = hourOf(time.UnixMilli(a.At).In(gs.zone))
	}
	if gs.hour.names[name] == "" {
		gs.hour.names[name] = periodName(name, time.UnixMilli(a.At).In(gs.zone))
	}
	return append(key, gs.hour.names[name]...)
}

// An hour keeps the names of the periods that it is in, which take longer to format than all else for an action.
type hour struct {
	from, to int64
	names    map[string]string
}

func hourOf(at time.Time) hour {
	from := at.Unix() - int64(at.Minute()*60+at.Second())
	h := hour{from: from * 1000, to: (from + 3600) * 1000, names: map[string]string{}}
	start, end := at.ZoneBounds() // the offset can change within an hour
	if h.from = max(h.from, start.UnixMilli()); !end.IsZero() {
		h.to = min(h.to, end.UnixMilli())
	}
	return h
}

func periodName(period string, at time.Time) string {
	switch period {
	case "hour": // the offset tells apart the hour that is repeated in autumn
		return at.Format("2006-01-02T15:00Z07:00")
	case "week":
		year, week := at.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week)
	case "month":
		return at.Format("2006-01")
	}
	return at.Format(time.DateOnly)
}

func (gs *groups) add(a *action) {
	gs.key = gs.key[:0]
	for _, name := range gs.by {
		gs.key = append(gs.appendKey(gs.key, name, a), 0)
	}
	g := gs.byKey[string(gs.key)]
	if g == nil {
		if len(gs.byKey) == MaxGroups {
			gs.tooMany = true
			return
		}
		key := string(gs.key)
		g = &group{ReportGroup: api.ReportGroup{Keys: strings.Split(key, "\x00")[:len(gs.by)]}}
		gs.byKey[key] = g
	}
	g.Count++
	switch api.OutcomeStatus(a.Status) {
	case api.Succeeded:
		g.Succeeded++
	case api.Failed:
		g.Failed++
	default:
	}
	if len(a.Approvers) > 0 || a.ApproversIncomplete {
		g.Approved++
	}
	g.used.add(&a.used)
	g.held.add(&a.held)
}

func (gs *groups) sorted() ([]api.ReportGroup, error) {
	if gs.tooMany {
		return nil, fmt.Errorf("the report has more than %d groups; group by less, or choose a shorter period", MaxGroups)
	}
	rows := make([]api.ReportGroup, 0, len(gs.byKey))
	for _, key := range slices.Sorted(maps.Keys(gs.byKey)) {
		g := gs.byKey[key]
		g.Used, g.Held = g.used.view(), g.held.view()
		rows = append(rows, g.ReportGroup)
	}
	return rows, nil
}
