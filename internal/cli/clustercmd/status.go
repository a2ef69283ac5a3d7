package clustercmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/config/folders"
)

type clusterStatus struct {
	Cluster string `json:"cluster"`
	// Quorum says that the cluster can decide: a majority is ready under one leader.
	Quorum bool   `json:"quorum"`
	Leader string `json:"leader,omitzero"`
	// Ready counts those of the Voters that can serve requests.
	Ready  int `json:"ready"`
	Voters int `json:"voters"`
	// Rules is the rules version in force, if any node answered. UpgradeDue says that every member supports a newer one.
	Rules      int64 `json:"rules,omitzero"`
	UpgradeDue bool  `json:"upgrade_due"`
	// Forked says that a fork stops admissions.
	Forked bool `json:"forked"`
	// Nodes are the members, or the profile's endpoints if no node answered.
	Nodes []nodeStatus `json:"nodes"`

	members []api.Member
}

type nodeStatus struct {
	ID       string          `json:"id,omitzero"`
	Member   api.MemberState `json:"member,omitzero"`
	Endpoint string          `json:"endpoint"`
	Up       bool            `json:"up"`
	Error    string          `json:"error,omitzero"`
	// Lag is how many records the node is behind the most up-to-date one.
	Lag int64 `json:"lag"`
	*api.NodeStatus
}

// Status returns "cainctl status".
func Status(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show each node, and whether the cluster can decide",
		Long: `Ask each member for its role and the size of its journal, and show the rules
version, whether an upgrade is due, and whether a fork stops admissions. Exits
with 4 if there is no quorum, in which case no action is admitted. Signs as the
first of "admin", "operator" and "agent" whose key is available, or else with the
profile's only key.`,
		Example: `  cainctl status
  cainctl status --json | jq -r .leader`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := queryStatus(cmd.Context(), a, a.As(anyReader...))
			if err != nil {
				return err
			}
			if status.Quorum {
				defer warnOfExpiry(cmd.Context(), a)
			}
			return printStatus(a, status)
		},
	}
}

// warnOfExpiry names the missions that the user set up here and that end soon.
// It signs as the agent, since a hook's key has no passphrase.
func warnOfExpiry(ctx context.Context, a *app.App) {
	all, _ := folders.All()   // this is only a reminder
	profile, _ := a.Profile() // it has been loaded
	all = slices.DeleteFunc(all, func(f folders.Folder) bool { return f.Cluster != profile.Cluster || f.Tenant != profile.Tenant })
	if len(all) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s, err := a.Open(ctx, "agent")
	if err != nil {
		return
	}
	for _, f := range all {
		if m, err := s.Mission(ctx, f.Mission); err == nil && app.EndsSoon(ctx, s.Client, &m.MissionSummary, s.View.Now) {
			a.Warnf("%s, %s", app.ExpiryWarning(&m.MissionSummary, s.View.Now), f.Dir)
		}
	}
}

// queryStatus asks the profile's endpoints, and then any member that they name and the profile lacks.
func queryStatus(ctx context.Context, a *app.App, identity string) (clusterStatus, error) {
	signer, err := a.Signer(identity)
	if err != nil {
		return clusterStatus{}, err
	}
	profile, err := a.Profile()
	if err != nil {
		return clusterStatus{}, err
	}
	config := profile.Config(signer)
	answers, err := queryNodes(ctx, config)
	if err != nil {
		return clusterStatus{}, app.Usagef("cannot use the profile: %w", err)
	}
	if err := refusedByAll(answers); err != nil {
		return clusterStatus{}, err
	}
	config.Endpoints = nil
	for _, node := range summarize(profile, answers).Nodes {
		if !node.Up && node.Error == "" && node.Endpoint != "" {
			config.Endpoints = append(config.Endpoints, node.Endpoint)
		}
	}
	if len(config.Endpoints) > 0 {
		more, err := queryNodes(ctx, config)
		if err != nil {
			return clusterStatus{}, err
		}
		answers = append(answers, more...)
	}
	return summarize(profile, answers), nil
}

func queryNodes(ctx context.Context, config client.Config) ([]client.EndpointStatus, error) {
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Status(ctx), nil
}

// refusedByAll distinguishes a key that the cluster doesn't know from a cluster that is down.
func refusedByAll(answers []client.EndpointStatus) (refusal error) {
	for _, answer := range answers {
		if answer.Err == nil {
			return nil
		}
		if client.CodeOf(answer.Err) != api.CodeUnavailable {
			refusal = answer.Err
		}
	}
	return refusal
}

// summarize takes the members from the most up-to-date node.
func summarize(profile *client.Profile, answers []client.EndpointStatus) clusterStatus {
	status := clusterStatus{Cluster: profile.Cluster}
	var newest api.NodeStatus
	for _, answer := range answers {
		if answer.Err == nil && answer.Status.JournalSize >= newest.JournalSize {
			newest = answer.Status
		}
	}
	status.members = newest.Members
	if len(status.members) == 0 {
		for _, answer := range answers {
			status.Nodes = append(status.Nodes, nodeStatus{Endpoint: answer.Endpoint, Error: fmt.Sprint(answer.Err)})
		}
		status.Voters = len(answers)
	}
	followers := map[string]int{}
	for _, m := range status.members {
		node := describeMember(profile, m, answers)
		if node.Up {
			node.Lag = newest.JournalSize - node.JournalSize
			status.Rules = max(status.Rules, node.Rules, 1)
		}
		if m.State == api.MemberVoter {
			status.Voters++
			if node.Up && node.Ready {
				status.Ready++
				followers[node.Leader]++
			}
		}
		status.Nodes = append(status.Nodes, node)
	}
	for _, node := range status.Nodes {
		if node.Up && node.Role == "leader" && followers[node.ID] > status.Voters/2 {
			status.Quorum, status.Leader = true, node.ID
		}
	}
	// A node that holds the other history never learns that the fork was cleared.
	status.Forked = slices.ContainsFunc(status.Nodes, func(n nodeStatus) bool { return n.Up && n.Forked && (n.Ready || !status.Quorum) })
	support := supportOf(status.Nodes)
	status.UpgradeDue = len(support.silent) == 0 && support.common > status.Rules
	return status
}

// describeMember leaves both Up and Error unset for a member that was not asked.
func describeMember(profile *client.Profile, m api.Member, answers []client.EndpointStatus) nodeStatus {
	node := nodeStatus{ID: m.ID, Member: m.State}
	if i := slices.IndexFunc(answers, func(s client.EndpointStatus) bool { return s.Err == nil && s.Status.ID == m.ID }); i >= 0 {
		own := answers[i].Status
		own.Members = nil
		node.Endpoint, node.Up, node.NodeStatus = answers[i].Endpoint, true, &own
		return node
	}
	if m.API != "" {
		node.Endpoint = clusterdir.Endpoint(profile, m.API)
	}
	for _, answer := range answers {
		switch {
		case answer.Endpoint != node.Endpoint:
		case answer.Err != nil:
			node.Error = answer.Err.Error()
		default:
			node.Error = fmt.Sprintf("the node at this address is %q", answer.Status.ID)
		}
	}
	return node
}

func printStatus(a *app.App, status clusterStatus) error {
	err := a.Result(status, func() {
		var rows [][]any
		for _, node := range status.Nodes {
			rows = append(rows, node.row())
		}
		a.Table([]string{"NODE", "ENDPOINT", "MEMBER", "STATE", "ROLE", "JOURNAL", "LAG", "MISSING", "VERSION"}, rows)
		for _, node := range status.Nodes {
			if node.Up && node.NotReady != "" {
				a.Printf("%s is not ready: %s.\n", node.ID, node.NotReady)
			}
		}
		if status.Quorum {
			a.Printf("Cluster %s has a quorum: %d of %d nodes are ready.\n", status.Cluster, status.Ready, status.Voters)
		}
		printRules(a, status)
		warnOfMissingWebhooks(a, status)
		if status.Forked {
			a.Printf("%s no action is admitted until a cluster admin clears it; see 'cainctl cluster fork'.\n", app.Red.Of("The cluster has forked:"))
		}
	})
	switch {
	case err != nil || status.Quorum:
		return err
	case a.JSON:
		return app.ExitStatus(app.ExitUnavailable)
	}
	return &app.Error{Exit: app.ExitUnavailable, Hint: "start the nodes that are down; --json says why each did not answer",
		Err: fmt.Errorf("no quorum, so no action is admitted: %d of %d nodes are ready, and %d are needed under one leader",
			status.Ready, status.Voters, status.Voters/2+1)}
}

func (n nodeStatus) row() []any {
	if !n.Up {
		return []any{cmp.Or(n.ID, "-"), cmp.Or(n.Endpoint, "-"), cmp.Or(string(n.Member), "-"), app.Red.Of("down"), "-", "-", "-", "-", "-"}
	}
	state := app.Green.Of("ready")
	if !n.Ready {
		state = app.Yellow.Of("not ready")
	}
	return []any{n.ID, n.Endpoint, string(n.Member), state, n.Role, n.JournalSize, n.Lag, n.JournalMissing, n.Version}
}
