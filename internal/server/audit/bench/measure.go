package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/server/audit"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/transport"
	"github.com/cain42/cain/verify"
)

// measure exports a journal twice: to nowhere, and into the verifier.
func measure(out io.Writer, dir string) {
	snapshot, err := os.ReadFile(filepath.Join(dir, "state"))
	state, restoreErr := fsm.Restore(snapshot)
	if err := errors.Join(err, restoreErr); err != nil {
		fatal{}.Fatalf("%v", err)
	}
	d := openDiskWorld(dir, state)
	server := httptest.NewServer(transport.NewHandler(auditOnly{world: d}))
	defer server.Close()
	auditor, err := client.New(client.Config{Endpoints: []string{server.URL}, Trust: state.Trust(), Tenant: d.Tenant, Signer: fsmtest.Signer("auditor")})
	d.Must(err)

	timed(out, "export", func() int64 {
		exported, err := auditor.Export(context.Background(), io.Discard, client.ExportOptions{})
		d.Must(err)
		return exported.Records
	})
	timed(out, "export and verify", func() int64 {
		r, w := io.Pipe()
		go func() {
			_, err := auditor.Export(context.Background(), w, client.ExportOptions{})
			w.CloseWithError(err)
		}()
		report, err := verify.Export(r, cj1.MustMarshal(state.Trust().Records()[0]), verify.Options{})
		d.Must(err)
		return report.Records
	})
}

func timed(out io.Writer, what string, run func() (records int64)) {
	began := time.Now()
	cpuBefore, _ := usage()
	records := float64(run())
	elapsed := time.Since(began).Seconds()
	cpu, peakBytes := usage()
	fmt.Fprintf(out, "%-17s %8.0f records %6.1f s %7.0f records/s %6.1f CPU s %4d MiB peak\n",
		what, records, elapsed, records/elapsed, (cpu - cpuBefore).Seconds(), peakBytes>>20)
}

// usage returns the process's CPU time, and its largest resident size so far.
func usage() (cpu time.Duration, peakBytes int64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it fails only on bad arguments
	if peakBytes = u.Maxrss; runtime.GOOS != "darwin" {
		peakBytes *= 1024
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), peakBytes
}

// auditOnly stands in for Raft and the peers, which an export needs only for
// its mark. It serves one client, and only the calls that an export or a report makes.
type auditOnly struct {
	backend.Node
	world *diskWorld
}

func (auditOnly) Leads() bool           { return true }
func (auditOnly) Metrics() http.Handler { return http.NotFoundHandler() }

func (auditOnly) Inflight() *inflight.Limits { return limits }

var limits = inflight.New(inflight.Config{Bytes: 16 << 20, Connections: 16, Exceeded: func(string) {}})

func (auditOnly) CheckCheckpoint(context.Context, string) (*quorum.Fork, *api.Reply) { return nil, nil }

func (b auditOnly) NewAudit() backend.Audit {
	d := b.world
	return audit.New(audit.Config{
		Journal: d.journal,
		Index:   d.index,
		OpenToken: func(signed contract.Signed) (string, *api.Reply) {
			token, err := contract.Open[api.ReadToken](signed, contract.DomainReadToken, signed.Key)
			d.Must(err)
			return token.Tenant, nil
		},
		Sync:       func(context.Context) error { return nil },
		View:       func(read func(*fsm.State)) error { read(d.State); return nil },
		ReadFailed: d.Must,
	})
}

// Submit journals the mark, and signs its checkpoint with every node's key.
func (b auditOnly) Submit(_ context.Context, requests []api.Request) []api.Reply {
	d := b.world
	command, refusal := fsm.ParseCommand(requests[0].Command)
	if refusal != nil {
		return []api.Reply{*refusal}
	}
	result := d.Apply(fsm.Item{At: time.Now().UnixMilli(), Command: command, ModelSet: d.ModelSet})
	if result.Refusal != nil {
		return []api.Reply{*result.Refusal}
	}
	reply, text := d.Records[len(d.Records)-1].Reply(), d.Journal[len(d.Journal)-1]
	d.flush()
	d.save()

	roster := d.State.Trust().Current()
	checkpoint := quorum.Checkpoint{Cluster: roster.Cluster, Size: d.journal.Size(), Root: d.journal.Root()}
	signatures := map[string][]byte{}
	for _, node := range roster.Nodes {
		signature, err := checkpoint.Sign(fsmtest.Signer(node.ID))
		d.Must(err)
		signatures[node.ID] = signature
	}
	note, err := checkpoint.Note(roster, signatures)
	d.Must(err)
	hashes, err := d.journal.ProveRecord(result.Index, checkpoint.Size)
	d.Must(err)
	reply.Receipt = &quorum.Receipt{Index: result.Index, Roster: roster.Seq, Record: string(text), Proof: tlogproof.Format(result.Index, hashes, note)}
	return []api.Reply{reply}
}
