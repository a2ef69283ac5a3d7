// Package governcmd holds the commands that manage a running mission: approvals
// of single actions, facts, open actions and their reconciliation, and delegations.
package governcmd

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

// A session is a connection to the cluster as one identity.
type session struct {
	*client.Client
	caller api.IdentityView
	// now is the cluster's time, from which durations are measured.
	now int64
}

func sessionOf(s *app.Session, err error) (*session, error) {
	if err != nil {
		return nil, err
	}
	return &session{Client: s.Client, caller: s.View.Caller, now: s.View.Now}, nil
}

func open(ctx context.Context, a *app.App, name string) (*session, error) {
	return sessionOf(a.Open(ctx, name))
}

func reader(ctx context.Context, a *app.App) (*session, error) {
	return sessionOf(a.Reader(ctx, "auditor", "operator"))
}

// as returns a session of the identity that --as names, or else of the only one
// of names whose key is available.
func (s *session) as(ctx context.Context, a *app.App, who string, names []string) (*session, error) {
	if a.As() != "" {
		return s, nil
	}
	name, err := a.OnlyAvailable(who, names)
	if err != nil {
		return nil, err
	}
	if name == s.caller.Name {
		return s, nil
	}
	return open(ctx, a, name)
}

func withRole(ctx context.Context, a *app.App, roles ...api.Role) (*session, error) {
	return sessionOf(a.WithRole(ctx, roles...))
}

// A recordInfo says who signed a command, and which of the tenant's records holds it.
type recordInfo struct {
	By        string `json:"by"`
	TenantSeq int64  `json:"tenant_seq"`
}

func recordOf(c client.Certificate) recordInfo {
	return recordInfo{By: c.Record.Actor, TenantSeq: c.Record.TenantSeq}
}

// missionsNow lists the missions that a record put into status.
func missionsNow(status api.MissionStatus, record api.Record) (ids []string) {
	for _, event := range record.Events {
		if event.Type == api.EventMissionStatus && event.Status == status {
			ids = append(ids, event.MissionID)
		}
	}
	return ids
}

// printList prints items as JSON, as a table, or as a note that there are none.
func printList[T any](a *app.App, items []T, none string, header []string, row func(T) []any) error {
	return a.Result(append([]T{}, items...), func() {
		if len(items) == 0 {
			a.Notef("%s\n", none)
			return
		}
		rows := make([][]any, len(items))
		for i, item := range items {
			rows[i] = row(item)
		}
		a.Table(header, rows)
	})
}

// missionReader is reader, for a command whose --mission may be empty.
func missionReader(ctx context.Context, a *app.App, mission string) (*session, error) {
	if err := checkMission(mission); err != nil {
		return nil, err
	}
	return reader(ctx, a)
}
