package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

type clusterStatus struct {
	Cluster string `json:"cluster"`
	// Quorum says that the cluster can decide: a majority is ready under one leader.
	Quorum bool   `json:"quorum"`
	Leader string `json:"leader,omitzero"`
	Ready  int    `json:"ready"`
	// Nodes follow the order of the profile's endpoints.
	Nodes []nodeStatus `json:"nodes"`
}

type nodeStatus struct {
	Endpoint string `json:"endpoint"`
	Up       bool   `json:"up"`
	Error    string `json:"error,omitzero"`
	*api.NodeStatus
}

func statusCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show each node, and whether the cluster can decide",
		Long: `Ask each of the profile's nodes for its role and the size of its journal. Exits
with 4 if there is no quorum, in which case no action is admitted. Signs as the
first of "admin", "operator" and "agent" whose key is at hand.`,
		Example: `  cainctl status
  cainctl status --json | jq -r .leader`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Client("admin", "operator", "agent")
			if err != nil {
				return err
			}
			answers := c.Status(cmd.Context())
			if err := refusedByAll(answers); err != nil {
				return err
			}
			return printStatus(a, summarize(c.Cluster(), answers))
		},
	}
}

// refusedByAll tells a key that the cluster doesn't know from a cluster that is down.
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

func summarize(cluster string, answers []client.EndpointStatus) clusterStatus {
	status := clusterStatus{Cluster: cluster}
	followers := map[string]int{}
	for _, answer := range answers {
		node := nodeStatus{Endpoint: answer.Endpoint}
		switch {
		case answer.Err != nil:
			node.Error = answer.Err.Error()
		case answer.Status.Cluster != cluster:
			node.Error = fmt.Sprintf("it belongs to the cluster %q", answer.Status.Cluster)
		default:
			node.Up, node.NodeStatus = true, &answer.Status
			if node.Ready {
				status.Ready++
				followers[node.Leader]++
			}
		}
		status.Nodes = append(status.Nodes, node)
	}
	for _, node := range status.Nodes {
		if node.Up && node.Role == "leader" && followers[node.ID] > len(answers)/2 {
			status.Quorum, status.Leader = true, node.ID
		}
	}
	return status
}

func printStatus(a *app.App, status clusterStatus) error {
	err := a.Result(status, func() {
		var rows [][]any
		for _, node := range status.Nodes {
			rows = append(rows, node.row())
		}
		a.Table([]string{"NODE", "ENDPOINT", "STATE", "ROLE", "JOURNAL"}, rows)
		if status.Quorum {
			a.Printf("Cluster %s has a quorum: %d of %d nodes are ready.\n", status.Cluster, status.Ready, len(status.Nodes))
		}
	})
	switch {
	case err != nil || status.Quorum:
		return err
	case a.JSON:
		return app.ExitStatus(app.ExitUnavailable)
	}
	return &app.Error{Exit: app.ExitUnavailable, Hint: "start the nodes that are down; --json says why each did not answer",
		Err: fmt.Errorf("no quorum, so no action is admitted: %d of %d nodes are ready, and it takes %d under one leader",
			status.Ready, len(status.Nodes), len(status.Nodes)/2+1)}
}

func (n nodeStatus) row() []any {
	if !n.Up {
		return []any{"-", n.Endpoint, app.Red.Of("down"), "-", "-"}
	}
	state, journal := app.Green.Of("ready"), fmt.Sprint(n.JournalSize)
	if !n.Ready {
		state = app.Yellow.Of("not ready")
	}
	if n.JournalMissing > 0 {
		journal += fmt.Sprintf(" (%d to fetch)", n.JournalMissing)
	}
	return []any{n.ID, n.Endpoint, state, n.Role, journal}
}
