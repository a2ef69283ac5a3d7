package clustercmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
)

// webhooksOf divides the nodes that answered by whether they have webhooks. The first release does not say.
func webhooksOf(status clusterStatus) (with, without []string) {
	for _, node := range status.Nodes {
		if node.Up && node.Webhooks {
			with = append(with, node.ID)
		} else if node.Up && node.SupportedRules != 0 {
			without = append(without, node.ID)
		}
	}
	return with, without
}

func warnOfMissingWebhooks(a *app.App, status clusterStatus) {
	if with, without := webhooksOf(status); len(with) > 0 && len(without) > 0 {
		a.Warnf("no notices are sent while %s leads; give its node.yaml the webhooks of %s, and restart it", strings.Join(without, " or "), with[0])
	}
}

// passOnWebhooks gives the node.yaml of a node that is to join the webhooks of a member whose folder is in dir.
func passOnWebhooks(a *app.App, status clusterStatus, dir, id string) error {
	var sources []string
	for _, node := range status.Nodes {
		sources = append(sources, clusterdir.NodeConfigPath(dir, node.ID))
	}
	path := clusterdir.NodeConfigPath(dir, id)
	from, err := clusterdir.InheritNotices(path, sources)
	switch with, _ := webhooksOf(status); {
	case err != nil:
		return err
	case slices.Contains(sources, from):
		a.Notef("%s has the webhooks of %s.\n", id, from)
	case from == "" && len(with) > 0:
		a.Warnf("%s has no webhooks, so no notices are sent while %s leads; copy webhooks and approvals_url from the node.yaml of %s", path, id, with[0])
	}
	return nil
}

// restoreWebhooks gives restored nodes the webhooks of the old cluster, if a node's folder is beside its trust.json or profile.
func restoreWebhooks(a *app.App, trustPath, dir string, nodes []clusterdir.Node) (err error) {
	if trustPath == "" {
		profile, err := a.Profile()
		if err != nil {
			return err
		}
		trustPath = profile.Path()
	}
	old := filepath.Dir(trustPath)
	folders, _ := os.ReadDir(old)
	var sources []string
	for _, folder := range folders {
		sources = append(sources, clusterdir.NodeConfigPath(old, folder.Name()))
	}
	var from string
	for _, node := range nodes {
		if from, err = clusterdir.InheritNotices(clusterdir.NodeConfigPath(dir, node.ID), sources); err != nil {
			return err
		}
	}
	if from == "" {
		a.Warnf("a backup has no webhooks, so the new cluster sends no notices until you add them to each node.yaml")
	} else {
		a.Notef("Each node has the webhooks of %s. If this is a drill, take them out of each node.yaml.\n", from)
	}
	return nil
}
