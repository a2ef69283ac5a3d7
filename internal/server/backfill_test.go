package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestNoMemberChangesWhileOldRecordsAreMissing(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	const holder = 2 // of the only whole journal
	joiner := c.Announce()
	c.Converge()
	for i := range holder {
		c.Snapshot(i)
	}
	for i := range holder + 1 {
		c.Stop(i)
	}
	for i := range holder {
		check(t, os.RemoveAll(filepath.Join(c.Config(i).DataDir, "journal")))
		c.Restart(i)
	}
	c.Restart(joiner)

	admin := c.Client("admin")
	refused := func(err error, id string) bool {
		if err == nil {
			t.Fatalf("the change of %s was made", id)
		}
		return client.CodeOf(err) == api.CodeMembershipUnsafe && strings.Contains(err.Error(), "older records yet to fetch")
	}
	c.Await("the holder's removal to be refused", func() bool {
		_, err := admin.RemoveNode(t.Context(), c.ID(holder))
		return refused(err, c.ID(holder))
	})
	c.Await("the joiner's vote to be refused", func() bool {
		_, err := admin.PromoteNode(t.Context(), c.ID(joiner))
		return refused(err, c.ID(joiner)) && strings.Contains(err.Error(), "cannot have a vote yet")
	})
	c.Restart(holder)
	c.Promote(joiner)
}
