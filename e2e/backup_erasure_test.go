package e2e

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server/backup"
)

// A pausedFile runs pause before its first write.
type pausedFile struct {
	data  bytes.Buffer
	pause func()
}

func (f *pausedFile) Write(p []byte) (int, error) {
	f.pause()
	return f.data.Write(p)
}

// backUpWhileErased has the last decision's details leave the node after a backup has begun, and before it reaches them.
func (r retainer) backUpWhileErased(erase func()) (api.Reply, []byte) {
	for range 100 { // more than the backup's buffer holds
		must(r.run(contract.ClassExec, "file:/app", "ls"))
	}
	must(r.run(contract.ClassExec, "file:/app", "touch "+gone))
	file := &pausedFile{pause: sync.OnceFunc(func() {
		erase()
		r.Await("the details to leave the node", func() bool { return !slices.Contains(r.filesWith(0, gone), "details") })
	})}
	token := must(contract.Sign(r.signer("admin"), contract.DomainReadToken,
		api.ReadToken{Cluster: r.Profile.Cluster, Tenant: r.Profile.Tenant, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()}))
	reply := r.Node(0).Backup(r.t.Context(), token, file)
	return reply, file.data.Bytes()
}

// The backup's state would not know of the erasure, so a restored cluster could neither show nor export those records.
func TestABackupFailsRatherThanLackDetailsThatItsStateExpects(t *testing.T) {
	t.Parallel()
	r := startRetainer(t, 1, "", time.Hour)
	reply, _ := r.backUpWhileErased(func() {
		must(r.as("operator").EraseDetails(t.Context(), api.EraseArgs{MissionID: missionID}))
	})
	if reply.Code != api.CodeUnavailable || !strings.Contains(reply.Message, "erased") {
		t.Errorf("got %s: %s", reply.Code, reply.Message)
	}
	if _, erased := r.restored(r.backUp()).exported(); erased != 101 {
		t.Errorf("after the next backup, %d decisions lack their details", erased)
	}
}

func TestDetailsThatExpireDuringABackupDoNotStopIt(t *testing.T) {
	t.Parallel()
	r := startRetainer(t, 1, "", 2*time.Second)
	reply, file := r.backUpWhileErased(func() {})
	if !reply.OK {
		t.Fatalf("got %s: %s", reply.Code, reply.Message)
	}
	must(backup.Verify(bytes.NewReader(file), nil))
	if _, erased := r.restored(file).exported(); erased != 101 {
		t.Errorf("%d decisions lack their details", erased)
	}
}
