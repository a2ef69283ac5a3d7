package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/verify"
)

func (tn *tenant) export(endpoints ...string) []byte {
	tn.t.Helper()
	var file bytes.Buffer
	_, err := tn.as("auditor", endpoints...).Export(tn.t.Context(), &file, client.ExportOptions{Challenge: "challenge-0123456789"})
	wantCode(tn.t, err, api.CodeOK)
	return file.Bytes()
}

func (tn *tenant) verifyExport(file []byte) error {
	trust := must(json.Marshal(tn.profile.Config(nil).Trust.Records()[0]))
	_, err := verify.Export(bytes.NewReader(file), trust, verify.Options{Challenge: "challenge-0123456789"})
	return err
}

// exportedRecords returns an export's records, and fails on a gap or a foreign one.
func (tn *tenant) exportedRecords(file []byte) (records []api.Record) {
	tn.t.Helper()
	for i, line := range slices.Collect(bytes.Lines(file))[1:] {
		var receipt quorum.Receipt
		var record api.Record
		if err := errors.Join(json.Unmarshal(line, &receipt), json.Unmarshal([]byte(receipt.Record), &record)); err != nil {
			tn.t.Fatal(err)
		}
		if record.Tenant != tn.profile.Tenant || record.TenantSeq != int64(i+1) {
			tn.t.Fatalf("record %d of the export is number %d of %s", i+1, record.TenantSeq, record.Tenant)
		}
		records = append(records, record)
	}
	return records
}

func TestEveryNodeExportsEachDecisionOnceAcrossFailoverAndSnapshot(t *testing.T) {
	t.Parallel()
	const clients, each = 8, 50
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "audited")
	tn.install(1_000_000)
	lagging := c.Follower()
	c.Stop(lagging)

	var made atomic.Int64
	var ids [clients][each]string
	leaderDown, done := make(chan struct{}), make(chan []error, 1)
	go func() {
		done <- race(clients, func(i int) error {
			agent := tn.as("agent")
			for n := range each {
				if n == each-5 {
					<-leaderDown
				}
				decision, err := agent.Invoke(t.Context(), pay(1), nil)
				if err != nil {
					return err
				}
				ids[i][n] = decision.Result.AuthorizationID
				made.Add(1)
			}
			return nil
		})
	}()
	eventually(t, "a quarter is decided", func() bool { return made.Load() >= clients*each/4 })
	for _, i := range c.Live() {
		c.Snapshot(i)
	}
	c.Restart(lagging)
	c.AwaitReady()
	leader := c.Leader()
	close(leaderDown)
	c.Stop(leader)
	wantCounts(t, <-done, map[api.Code]int{api.CodeOK: clients})
	c.Restart(leader)
	c.Converge()
	if !c.Logged("nstalled remote snapshot") {
		t.Fatal("no node installed a snapshot")
	}

	var file []byte
	for node, endpoint := range tn.profile.Endpoints {
		file = tn.export(endpoint)
		decisions := map[string]int{}
		for _, record := range tn.exportedRecords(file) {
			if record.Kind == api.KindDecision {
				decisions[record.AuthorizationID]++
			}
		}
		for i := range clients * each {
			if id := ids[i/each][i%each]; decisions[id] != 1 || len(decisions) != clients*each {
				t.Fatalf("node %d exports %d decisions, and %s %d times", node, len(decisions), id, decisions[id])
			}
		}
		if err := tn.verifyExport(file); err != nil {
			t.Errorf("the export of node %d: %v", node, err)
		}
	}

	first := must(tn.as("auditor").Checkpoint(t.Context()))
	for node, auditor := range tn.onEachNode("auditor") {
		// The expiry of a lease may come between, so equal roots are shown at the first one's size.
		if _, _, err := auditor.CheckExtends(t.Context(), first.Note); err != nil || must(c.Node(node).Journal().RootAt(first.Size)) != first.Root {
			t.Errorf("node %d has another root: %v", node, err)
		}
	}

	lines := slices.Collect(bytes.Lines(file))
	if _, failed := errors.AsType[*verify.Error](tn.verifyExport(slices.Concat(lines[:len(lines)-2]...))); !failed {
		t.Error("an export without its last two records does not fail verification")
	}
}

// tamperingProxy starts a proxy for a node that passes the lines of its exports through edit.
func tamperingProxy(t *testing.T, endpoint string, edit func(lines []string) []string) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(endpoint)))
	proxy.Transport = httpTransport
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.URL.Path != api.PathExport {
			return nil
		}
		defer r.Body.Close()
		text, err := io.ReadAll(r.Body)
		lines := slices.Collect(strings.Lines(strings.TrimLeft(string(text), "\n")))
		r.Body = io.NopCloser(strings.NewReader(strings.Join(edit(lines), "")))
		return err
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestExportResumesElsewhereAndIsNeverShort(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, startCluster(t).Profile, "resumed")
	tn.install(100)
	nodes := tn.profile.Endpoints
	for name, edit := range map[string]func([]string) []string{
		"cut within a line": func(l []string) []string { return append(l[:3], l[3][:40]) },
		"one left out":      func(l []string) []string { return slices.Delete(l, 2, 3) },
		"one repeated":      func(l []string) []string { return slices.Insert(l, 2, l[2]) },
		"one changed":       func(l []string) []string { l[2] = strings.Replace(l[2], "OK", "NO", 1); return l },
	} {
		file := tn.export(tamperingProxy(t, nodes[0], edit), nodes[1])
		if records := tn.exportedRecords(file); records[len(records)-1].Kind != api.KindAuditMark {
			t.Errorf("%s: the export does not end with its mark", name)
		}
		if err := tn.verifyExport(file); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	short := tamperingProxy(t, nodes[0], func(l []string) []string { return l[:len(l)-1] })
	_, err := tn.as("auditor", short).Export(t.Context(), io.Discard, client.ExportOptions{})
	wantCode(t, err, api.CodeUnavailable)
	if _, err := tn.as("auditor").Export(t.Context(), fullDisk{}, client.ExportOptions{}); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("an export to a full disk gave %v", err)
	}
}

func TestCheckExtendsRefusesAForkedOrShorterJournal(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "watched")
	auditor := tn.as("auditor")
	saved := must(auditor.Checkpoint(t.Context()))
	tn.install(100)
	for _, note := range []string{saved.Note, "\uFEFF" + strings.ReplaceAll(saved.Note, "\n", "\r\n") + "\r\n", strings.TrimSpace(saved.Note)} {
		if old, now, err := auditor.CheckExtends(t.Context(), note); err != nil || old != saved || now.Size <= saved.Size {
			t.Errorf("from %d records to %d: %v", old.Size, now.Size, err)
		}
	}

	// The nodes' own keys sign a history that they do not have now.
	signed := func(checkpoint quorum.Checkpoint) string {
		signatures := map[string][]byte{}
		for i := range c.Size() {
			signatures[c.Config(i).ID] = must(checkpoint.Sign(c.Config(i).Signer))
		}
		return must(checkpoint.Note(c.Config(0).Trust.Current(), signatures))
	}
	forked, longer := saved.Checkpoint, saved.Checkpoint
	forked.Root[0]++
	longer.Size += 1000
	signer := "— " + strings.Split(saved.Note, "— ")[1]
	for name, test := range map[string]struct {
		note string
		want error
	}{
		"forked":           {signed(forked), client.ErrNotExtended},
		"shorter today":    {signed(longer), client.ErrNotExtended},
		"edited":           {strings.Replace(saved.Note, saved.Text(), forked.Text(), 1), client.ErrBadCheckpoint},
		"one signer twice": {saved.Text() + "\n" + signer + signer, client.ErrBadCheckpoint},
		"no note":          {"hello", client.ErrBadCheckpoint},
	} {
		if _, _, err := auditor.CheckExtends(t.Context(), test.note); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}
