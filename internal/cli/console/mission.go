package console

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/records"
)

const (
	versionsPerPage   = 10
	maxDelegations    = 500
	maxCachedVersions = 256
)

type missionDetail struct {
	api.MissionView
	// Versions are the newest first.
	Versions    []version                   `json:"versions"`
	Delegations listing[api.DelegationView] `json:"delegations"`
}

type version struct {
	api.VersionView
	// Installed and Previous are left out where the caller may not read the record.
	Installed *installed        `json:"installed,omitzero"`
	Previous  *contract.Mission `json:"previous,omitzero"`
}

// installed is what a certified VERSION record says.
type installed struct {
	contract.Change
	Contract contract.Mission `json:"contract"`
}

// mission takes the parameter before, to list the versions below that one.
func (s *Server) mission(r *http.Request) (any, error) {
	ctx, id := r.Context(), r.PathValue("id")
	before, err := number("version", r.URL.Query().Get("before"))
	if err != nil {
		return nil, err
	}
	if !contract.ValidName(id) {
		return nil, refusef(api.CodeMissionNotFound, "%.80q is not a mission's name", id)
	}
	var detail missionDetail
	if detail.MissionView, err = s.cluster.Mission(ctx, id); err != nil {
		return nil, err
	}
	if detail.Versions, err = s.versionsBefore(ctx, id, before); err != nil {
		return nil, err
	}
	detail.Delegations, err = take(s.cluster.Delegations(ctx, id), maxDelegations)
	return detail, err
}

func (s *Server) versionsBefore(ctx context.Context, id string, before int64) ([]version, error) {
	views, err := client.Collect(s.cluster.Versions(ctx, id))
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v api.VersionView) bool { return before > 0 && v.Seq >= before })
	versions := []version{}
	var previous *contract.Mission
	// One more than a page, since a change is described relative to the version before it.
	for _, view := range views[max(0, len(views)-versionsPerPage-1):] {
		v := version{VersionView: view, Previous: previous}
		if v.Installed, err = s.versions.get(ctx, s.cluster, view.Index); err != nil {
			return nil, err
		}
		if previous = nil; v.Installed != nil {
			previous = &v.Installed.Contract
		}
		versions = append(versions, v)
	}
	slices.Reverse(versions)
	return versions[:min(len(versions), versionsPerPage)], nil
}

// A versionCache saves a page that stays open from verifying the same records every second.
type versionCache struct {
	mu      sync.Mutex
	byIndex map[int64]*installed
}

func (c *versionCache) get(ctx context.Context, cluster *client.Client, index int64) (*installed, error) {
	c.mu.Lock()
	v, known := c.byIndex[index]
	c.mu.Unlock()
	if known {
		return v, nil
	}
	certificate, err := cluster.Record(ctx, index)
	if err == nil {
		args := records.Decode[api.InstallArgs](records.Command(&certificate.Record).Args)
		v = &installed{records.Decode[contract.Change](certificate.Record.Result), records.Decode[contract.Mission](args.Mission.Body)}
	} else if client.CodeOf(err) != api.CodeNotFound {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byIndex == nil || len(c.byIndex) == maxCachedVersions {
		c.byIndex = map[int64]*installed{}
	}
	c.byIndex[index] = v
	return v, nil
}
