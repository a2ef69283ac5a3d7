// Package governcmd holds the commands that steer a running mission: approvals
// of single actions, facts, open actions and their reconciliation, and delegations.
package governcmd

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
)

// A session is a connection to the cluster as one identity.
type session struct {
	*client.Client
	caller api.IdentityView
	// now is the cluster's time, from which durations count.
	now int64
}

func open(ctx context.Context, a *app.App, name string) (*session, error) {
	c, err := a.ClientFor(name)
	if err != nil {
		return nil, err
	}
	tenant, err := c.Tenant(ctx)
	if err != nil {
		return nil, err
	}
	return &session{Client: c, caller: tenant.Caller, now: tenant.Now}, nil
}

// reader acts as --as says, or else with the first key at hand that the tenant
// knows. An agent's comes last, since it sees only its own work.
func reader(ctx context.Context, a *app.App) (*session, error) {
	profile, err := a.Profile()
	if err != nil {
		return nil, err
	}
	if name := a.As(); name != "" {
		return open(ctx, a, name)
	}
	dir := filepath.Dir(profile.KeyPath("any"))
	var agent *session
	var unusable error
	for _, name := range keyNames(dir) {
		s, err := open(ctx, a, name)
		switch code := client.CodeOf(err); {
		case code == api.CodeUnknownKey || code == api.CodeKeyRetired || code == api.CodeDelegationEnded:
			unusable = err
		case err != nil || !slices.Contains(s.caller.Roles, api.RoleAgent):
			return s, err
		case agent == nil || strings.Contains(agent.caller.Name, "/"): // a delegate sees least
			agent = s
		}
	}
	if agent != nil {
		return agent, nil
	}
	return nil, cmp.Or[error](unusable, app.Usagef("there is no key in %s", dir).WithHint("put your identity's key there"))
}

// keyNames lists the keys in dir, those of the usual readers first.
func keyNames(dir string) []string {
	entries, _ := os.ReadDir(dir) // without the folder there are no keys
	var usual, others []string
	for _, entry := range entries {
		switch name := strings.TrimSuffix(entry.Name(), ".pub"); {
		case entry.IsDir() || !contract.ValidName(name) || name == "admin":
		case name == "auditor" || name == "operator":
			usual = append(usual, name)
		default:
			others = append(others, name)
		}
	}
	return slices.Compact(append(usual, others...))
}

// as returns a session of the identity that --as names, or else of the only one
// of names whose key is at hand. It never picks among people, because the
// journal would then hold one of them to what another decided.
func (s *session) as(ctx context.Context, a *app.App, who string, names []string) (*session, error) {
	if a.As() != "" {
		return s, nil
	}
	atHand := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !a.HasKey(name) })
	switch {
	case len(atHand) == 0:
		return nil, app.Usagef("this needs the key of %s (%s), and none is beside the profile", who, join(names)).
			WithHint("if yours has another file name, pass it with --as")
	case len(atHand) > 1:
		return nil, app.Usagef("the keys of %s could each sign this", join(atHand)).WithHint("say who you are with --as NAME")
	case atHand[0] == s.caller.Name:
		return s, nil
	}
	return open(ctx, a, atHand[0])
}

// withRole connects as the holder of the first of roles for which a key is at hand.
func withRole(ctx context.Context, a *app.App, roles ...api.Role) (*session, error) {
	s, err := reader(ctx, a)
	if err != nil || a.As() != "" {
		return s, err
	}
	identities, err := client.Collect(s.Identities(ctx))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, role := range roles {
		for _, identity := range identities {
			if !identity.Revoked && slices.Contains(identity.Roles, role) && !slices.Contains(names, identity.Name) {
				names = append(names, identity.Name)
			}
		}
		if slices.ContainsFunc(names, a.HasKey) {
			break
		}
	}
	return s.as(ctx, a, "a "+string(roles[0]), names)
}

// A recorded says who signed a command, and which of the tenant's records holds it.
type recorded struct {
	By        string `json:"by"`
	TenantSeq int64  `json:"tenant_seq"`
}

func recordOf(c client.Certificate) recorded {
	return recorded{By: c.Record.Actor, TenantSeq: c.Record.TenantSeq}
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
