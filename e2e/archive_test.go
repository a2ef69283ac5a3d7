package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/archive"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/verify"
)

// restoredCluster is restored, as a cluster that the test controls. A restore forgets which commands
// were sent, so the records before it can be dropped without waiting for those to expire.
func (tn *tenant) restoredCluster(file []byte) (*testcluster.Cluster, *tenant) {
	b := must(backup.Open(bytes.NewReader(file), tn.profile.Config(nil).Trust))
	c := testcluster.Start(tn.t, testcluster.Options{Init: func(dir string, nodes []clusterdir.Node) (*client.Profile, error) {
		return b.Restore(dir, nodes, clusterdir.Options{}, time.Now())
	}})
	for _, name := range []string{"agent", "alice", "auditor", "operator"} {
		must(0, os.WriteFile(c.Profile.KeyPath(name), must(os.ReadFile(tn.profile.KeyPath(name))), 0o600))
	}
	return c, &tenant{tn.t, c.Profile}
}

func (tn *tenant) archive(dir string, keep bool) (archive.Result, error) {
	return archive.Run(tn.t.Context(), tn.as("admin"), dir, archive.Options{Keep: keep, Progress: func(_, _ int64) {},
		Until: func(now int64) (int64, error) { return now + 1, nil }})
}

func (tn *tenant) part(span client.ExportRange) []byte {
	var file bytes.Buffer
	must(tn.as("auditor").Export(tn.t.Context(), &file, client.ExportOptions{Range: &span, Challenge: "fresh"}))
	return file.Bytes()
}

func (tn *tenant) archivedFiles(dir string) (texts [][]byte) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*", tn.profile.Tenant+archive.Suffix))) {
		texts = append(texts, must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))))))))
	}
	return texts
}

func (tn *tenant) verifyParts(challenge string, texts ...[]byte) (*verify.Report, error) {
	var files []verify.File
	for _, text := range texts {
		files = append(files, verify.File{Reader: bytes.NewReader(text)})
	}
	return verify.Parts(files, must(os.ReadFile(filepath.Join(filepath.Dir(tn.profile.Path()), "trust.json"))), verify.Options{Challenge: challenge})
}

func wantFailure(t *testing.T, err error, reason string) {
	t.Helper()
	if failure, ok := errors.AsType[*verify.Error](err); !ok || failure.Reason != reason {
		t.Errorf("got %v, want %s", err, reason)
	}
}

func TestArchivedRecordsLeaveTheNodesAndStillVerify(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	old := &tenant{t, startCluster(t).Profile}
	old.install(1000)
	finished := newTenant(t, old.profile, "finished")
	finished.install(10)
	must(finished.as("alice").Cancel(ctx, "alice", missionID, "done"))
	early := must(old.as("auditor").Checkpoint(ctx))
	open := must(old.as("agent").Invoke(ctx, pay(1), nil)).Receipt.Index - 1 // the receipt is the TX_INTENT's
	var gone, goneAt int64
	for range 30 {
		done := must(old.as("agent").Invoke(ctx, pay(1), nil))
		gone, goneAt = done.Receipt.Index, done.Record.At
		must(old.as("agent").Do(ctx, api.OpOutcome, api.OutcomeArgs{MissionID: missionID, AuthorizationID: done.Result.AuthorizationID, Status: api.Succeeded}))
	}
	file := old.backUp()
	must(old.as("agent").Invoke(ctx, pay(1), nil)) // which the restore loses
	first := must(old.archive(dir, true))
	if first.Before != 0 || first.Saved <= gone || early.Size > gone {
		t.Fatalf("with Keep: %+v", first)
	}
	ofOldCluster := old.archivedFiles(dir)

	c, tn := old.restoredCluster(file)
	tn.resume()
	sinceGone := tn.part(client.ExportRange{From: gone})
	size := func(i int) int64 {
		return must(os.Stat(filepath.Join(c.Config(i).DataDir, "journal", "records"))).Size()
	}
	c.Converge()
	before, down := size(0), c.Follower()
	c.Stop(down)

	// Nothing is dropped while a file is damaged or missing.
	kept := must(tn.archive(dir, true))
	path := filepath.Join(kept.Folder, "finished"+archive.Suffix)
	whole := must(os.ReadFile(path))
	for _, damage := range []func() error{func() error { return os.WriteFile(path, whole[:len(whole)-9], 0o600) }, func() error { return os.Remove(path) }} {
		must(0, damage())
		if _, err := tn.archive(dir, false); err == nil || must(tn.as("admin").DropArchived(ctx, 0)).Result.Before != 0 {
			t.Fatalf("with a bad file: %v", err)
		}
	}
	must(0, os.WriteFile(path, whole, 0o600))
	result := must(tn.archive(dir, false))
	if result.Before <= gone || result.Before >= result.Saved {
		t.Fatalf("the recent commands' records must stay, and no others: %+v", result)
	}
	_, err := tn.as("auditor").DropArchived(ctx, 1)
	wantCode(t, err, api.CodeUnknownKey)
	for _, err = range tn.as("auditor").AllRecords(ctx, result.Before, must(tn.as("admin").DropArchived(ctx, 0)).Certificate) {
		break
	}
	wantCode(t, err, api.CodeForbidden)

	// A node that was down, one that lost its journal and a new one all end up with the same records.
	pruned := func(i int) {
		c.Await("the records are dropped", func() bool { return c.Node(i).Journal().Pruned() > 0 })
	}
	for _, i := range c.Live() {
		pruned(i)
		c.Snapshot(i)
	}
	c.Restart(down)
	pruned(down)
	lost := (down + 1) % 3
	c.Stop(lost)
	must(0, os.RemoveAll(filepath.Join(c.Config(lost).DataDir, "journal")))
	c.Restart(lost)
	c.AwaitReady()
	pruned(lost)
	pruned(c.Add())
	c.Converge()
	for i := range c.Size() {
		if size(i) > before*3/4 || !slices.Equal(c.Journal(i), c.Journal(0)) {
			t.Errorf("node %d has %d of %d bytes, and %d records", i, size(i), before, len(c.Journal(i)))
		}
		j := c.Node(i).Journal()
		if must(j.RootAt(early.Size)) != early.Root || len(must(j.ProveTree(early.Size, j.Size()))) == 0 {
			t.Errorf("node %d cannot prove an old checkpoint", i)
		}
	}

	auditor := tn.as("auditor")
	_, err = auditor.Record(ctx, gone)
	wantCode(t, err, api.CodeRecordArchived)
	must(auditor.Record(ctx, open))
	must(auditor.Record(ctx, must(client.Collect(auditor.Versions(ctx, missionID)))[0].Index))
	config := c.Profile.Config(finished.signer("alice"))
	config.Tenant = "finished"
	reader := must(client.New(config))
	defer reader.Close()
	if status := must(reader.Mission(ctx, missionID)).Status; status != api.MissionCancelled {
		t.Errorf("the finished mission is %s", status)
	}
	for _, f := range []api.JournalFilter{{Limit: 1}, {Limit: 1, Newest: true}, {Since: 1}, {Until: time.Now().Add(time.Hour).UnixMilli()}} {
		f.Kind = api.KindDecision
		if got := indexes(tn.list("auditor", f)); !slices.Equal(got, []int64{open}) {
			t.Errorf("%+v lists %v", f, got)
		}
	}
	_, err = auditor.Export(ctx, io.Discard, client.ExportOptions{})
	wantCode(t, err, api.CodeRecordArchived)
	_, err = auditor.Export(ctx, io.Discard, client.ExportOptions{Range: &client.ExportRange{AfterSeq: 3}})
	wantCode(t, err, api.CodeRecordArchived)

	if got := indexes(tn.list("auditor", api.JournalFilter{Kind: api.KindIntent})); !slices.Equal(got, []int64{open + 1}) {
		t.Errorf("of the dispatches, only the open action's must stay: %v", got)
	}

	// The node that lost its journal, and the new one, report as the others do.
	for i := range c.Size() {
		r := must(client.Collect(c.ClientAt(i, "auditor").Report(ctx, api.ReportQuery{})))[0]
		if len(r.Actions) != 0 || r.CompleteFrom < goneAt {
			t.Errorf("node %d reports %+v", i, r)
		}
	}

	// The files verify as a whole across the roster change and two restores, in any order.
	rest := tn.part(client.ExportRange{})
	if report := must(tn.verifyParts("fresh", append([][]byte{rest}, tn.archivedFiles(dir)...)...)); report.First != 1 || report.Verdicts["ALLOW"] != 31 {
		t.Errorf("the whole: %+v", report)
	}
	if report := must(tn.verifyParts("fresh", rest, ofOldCluster[0], sinceGone)); report.First != 1 || report.Verdicts["ALLOW"] != 31 {
		t.Errorf("with the old cluster's file: %+v", report)
	}
	_, err = tn.verifyParts("", ofOldCluster...)
	wantFailure(t, err, "FOREIGN")
	c.Snapshot(0)
	c.Stop(0)
	salvaged := filepath.Join(t.TempDir(), "salvaged")
	must(backup.Salvage(c.Config(0).NodeIdentity, c.Config(0).DataDir, salvaged))
	must(0, os.RemoveAll(first.Folder)) // its lost records contradict the files of a cluster that is itself no longer the trusted one
	_, again := tn.restoredCluster(tn.backUp())
	again.resume()
	must(again.as("agent").Invoke(ctx, pay(1), nil))
	if report := must(again.verifyParts("fresh", append(tn.archivedFiles(dir), again.part(client.ExportRange{}))...)); report.Kinds["RESTORE"] != 2 {
		t.Errorf("after the second restore: %+v", report)
	}
}

func TestPartsVerifyAloneAndTogether(t *testing.T) {
	t.Parallel()
	tn := &tenant{t, startCluster(t).Profile}
	tn.install(100)
	var at []int64
	for range 4 {
		at = append(at, must(tn.as("agent").Invoke(t.Context(), pay(1), nil)).Receipt.Index)
	}
	// The first cut falls between the two records of an invoke.
	first, second, third := tn.part(client.ExportRange{To: at[1]}), tn.part(client.ExportRange{From: at[1], To: at[2] + 1}), tn.part(client.ExportRange{From: at[2] + 1})
	said := func(sentences []string, text string) bool {
		return strings.Contains(strings.Join(sentences, " "), text)
	}
	if r := must(tn.verifyParts("", second)); r.First == 1 || r.FirstIndex != at[1] || r.LastIndex != at[2] || !said(r.NotProven, "That the rules were followed") {
		t.Errorf("a part: %+v", r)
	}
	if r := must(tn.verifyParts("", first, second)); r.First != 1 || said(r.NotProven, "That the rules were followed") || !said(r.NotProven, "Anything after record") {
		t.Errorf("a beginning: %+v", r)
	}
	if r := must(tn.verifyParts("fresh", third, second, tn.part(client.ExportRange{From: at[0]}), first, second)); r.Records != r.Last || r.Verdicts["ALLOW"] != 4 || !said(r.Checked, "of one history") {
		t.Errorf("the whole: %+v", r)
	}
	must(tn.verifyParts("", second, tn.export()))

	lines := bytes.SplitAfter(second, []byte("\n"))
	without := func(i int) []byte { return bytes.Join(slices.Delete(slices.Clone(lines), i, i+1), nil) }
	other := &tenant{t, startCluster(t).Profile}
	for _, test := range []struct {
		reason, challenge string
		files             [][]byte
	}{
		{"GAP", "", [][]byte{third, first}},
		{"TRUNCATED", "", [][]byte{without(len(lines) - 2)}},
		{"TRUNCATED", "", [][]byte{without(len(lines) - 3)}},
		{"TRUNCATED", "", [][]byte{without(1)}},
		{"SEQUENCE", "", [][]byte{without(2)}},
		{"MALFORMED", "", [][]byte{slices.Concat(first, second)}},
		{"PROOF", "", [][]byte{first, bytes.Replace(second, []byte("ALLOW"), []byte("DENY"), 1)}},
		{"CHALLENGE", "other", [][]byte{third}},
		{"TRUNCATED", "fresh", [][]byte{first}},
		{"FOREIGN", "", [][]byte{first, other.export()}},
		{"FOREIGN", "", [][]byte{first, newTenant(t, tn.profile, "second").export()}},
	} {
		_, err := tn.verifyParts(test.challenge, test.files...)
		wantFailure(t, err, test.reason)
	}
	wantFailure(t, tn.verifyExport(first), "UNSUPPORTED")
}

func TestPartsOfTwoHistoriesDoNotJoin(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{AllowNodeFailures: true})
	tn := &tenant{t, c.Profile}
	tn.install(100)
	fork := c.PrepareFork()
	lost := tn.part(client.ExportRange{}) // which ends with its own mark
	fork()
	mark := must(tn.as("auditor").Do(t.Context(), api.OpAuditMark, api.MarkArgs{})).Receipt.Index
	rest := tn.part(client.ExportRange{From: mark + 1})
	_, err := tn.verifyParts("fresh", lost, rest)
	wantFailure(t, err, "CHECKPOINT")
	must(tn.verifyParts("fresh", tn.part(client.ExportRange{To: mark + 1}), rest))
}

func TestANearlyFullClusterArchivesWithoutFillingItsDisks(t *testing.T) {
	t.Parallel()
	const minFree = 1 << 30
	var free atomic.Uint64
	free.Store(minFree)
	c := testcluster.Start(t, testcluster.Options{Configure: func(_ int, config *server.Config) {
		config.MinFreeBytes, config.Disk.Free = minFree, free.Load
	}})
	free.Store(1)
	for i := range c.Size() {
		c.Await("each node knows", func() bool { return c.Logged(c.ID(i) + ": the disk is nearly full") })
	}
	admin := c.Client("admin")
	must(admin.DropArchived(t.Context(), 1))
	c.Await("a node gives up", func() bool { return c.Logged("too little free space") })
	free.Store(minFree / 2)
	c.Stop(0)
	c.Restart(0) // rather than wait for its next try
	c.Await("the records are dropped", func() bool { return c.Node(0).Journal().Pruned() > 0 })
}

func TestANodeReportsOnRecordsThatASnapshotSkipped(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	tn, down := &tenant{t, c.Profile}, c.Follower()
	c.Stop(down)
	tn.install(100)
	for range 20 {
		must(tn.as("agent").Invoke(t.Context(), pay(1), nil))
	}
	c.Converge()
	for _, i := range c.Live() {
		c.Snapshot(i)
	}
	c.Restart(down)
	c.Await("the node has filled its hole", func() bool { return c.Logged("fetched the journal's older records") })
	c.AwaitReady()
	pages := must(client.Collect(c.ClientAt(down, "auditor").Report(t.Context(), api.ReportQuery{})))
	if r := pages[0]; len(r.Actions) != 20 || r.CompleteFrom != 0 {
		t.Errorf("%+v", r)
	}
}

func TestAPeriodWithDroppedRecordsIsNotPassedOffAsComplete(t *testing.T) {
	t.Parallel()
	var skew atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	c := testcluster.Start(t, testcluster.Options{Configure: func(_ int, config *server.Config) {
		source := clock.System()
		source.Wall = now
		config.Clock = &source
	}})
	ctx, tn := t.Context(), &tenant{t, c.Profile}
	tn.install(100)
	var at int64
	c.Await("a record is later than the version, which stays", func() bool {
		earlier := at
		at = must(tn.as("auditor").Do(ctx, api.OpAuditMark, api.MarkArgs{})).Record.At
		return earlier != 0 && at > earlier
	})
	for i := range c.Size() {
		c.Stop(i)
	}
	skew.Store(int64(time.Hour)) // so that the commands have expired
	for i := range c.Size() {
		c.Restart(i)
	}
	c.AwaitReady()
	as := func(name string) *client.Client {
		config := c.Profile.Config(tn.signer(name))
		config.Now, config.Timeout = now, waitTimeout
		made := must(client.New(config))
		t.Cleanup(made.Close)
		return made
	}
	admin, auditor := as("admin"), as("auditor")
	before := must(admin.DropArchived(ctx, must(admin.DropArchived(ctx, 0)).Receipt.Index)).Result.Before
	for i := range c.Size() {
		c.Await("the records are dropped", func() bool { return c.Node(i).Journal().Pruned() > 0 })
	}
	for _, since := range []int64{1, at} {
		if got := must(auditor.Export(ctx, io.Discard, client.ExportOptions{Range: &client.ExportRange{Since: since}})); got.Archived != before {
			t.Errorf("since %d: %+v", since, got)
		}
	}
	_, err := auditor.Export(ctx, io.Discard, client.ExportOptions{Range: &client.ExportRange{Since: at, Until: at + 1}})
	wantCode(t, err, api.CodeRecordArchived)
}
