package client_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

func TestListFollowsPagesAndKeepsItsFilter(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.onRead("/fabric/missions", func(r *http.Request) any {
		return map[string]api.Page[map[string]string]{
			"status=ACTIVE":         {Items: []map[string]string{{"mission_id": "a"}, {"mission_id": "b"}}, Next: "b"},
			"after=b&status=ACTIVE": {Items: []map[string]string{{"mission_id": "c", "from_a_later_release": "x"}}},
		}[r.URL.RawQuery]
	})
	var ids []string
	for _, m := range must(client.Collect(clientOf(unreachable(), n).Missions(t.Context(), api.MissionActive))) {
		ids = append(ids, m.MissionID)
	}
	if !slices.Equal(ids, []string{"a", "b", "c"}) {
		t.Errorf("missions = %q", ids)
	}
}

func TestStatusReportsEachNode(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.onRead("/fabric/status", func(*http.Request) any { return api.NodeStatus{ID: "n2"} })
	statuses := clientOf(unreachable(), n).Status(t.Context())
	wantCode(t, statuses[0].Err, api.CodeUnavailable)
	if s := statuses[1]; s.Err != nil || s.Status.ID != "n2" || s.Endpoint != n.URL {
		t.Errorf("status = %+v", s)
	}
}
