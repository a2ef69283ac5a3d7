package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/linearizability"
	"github.com/cain42/cain/verify"
)

// audit checks a cluster that has healed and has no clients left, and stops it. It returns the journal, if it gets that far.
func (r *run) audit(ctx context.Context, commands []sent) []entry {
	c := r.cluster
	if r.auditNoFork(ctx); r.failOn(ctx, checkProgress, c.awaitCaughtUp(ctx)) {
		return nil
	}
	if err := c.verifyExport(ctx); err != nil && ctx.Err() == nil {
		r.violations.addf(checkVerifier, "%v", err)
	}
	size, err := c.awaitOneRoot(ctx)
	if r.failOn(ctx, checkRoots, err) {
		return nil
	}
	kill(c.members()...)
	entries, err := c.readJournals(size)
	if r.failOn(ctx, checkRoots, err) {
		return nil
	}
	auditReceipts(r.violations, entries, commands)
	auditGuarantees(r.violations, entries)
	if r.workload != nil {
		auditEgress(r.violations, entries)
	}
	return entries
}

func (c *cluster) verifyExport(ctx context.Context) error {
	auditor, err := c.client("auditor")
	if err != nil {
		return err
	}
	defer auditor.Close()
	trust, err := os.ReadFile(filepath.Join(c.dir, "trust.json"))
	if err != nil {
		return err
	}
	const challenge = "after-the-faults"
	export, writer := io.Pipe()
	defer export.Close()
	go func() {
		_, err := auditor.Export(ctx, writer, client.ExportOptions{Challenge: challenge})
		writer.CloseWithError(err)
	}()
	_, err = verify.Export(export, trust, verify.Options{Challenge: challenge})
	return err
}

// awaitOneRoot returns a size at which every node has the same root. Expiring leases keep
// adding records, so it may take several polls to find all nodes at one size.
func (c *cluster) awaitOneRoot(ctx context.Context) (size int64, err error) {
	err = retry(ctx, "one root", func() error {
		members := c.members()
		first := members[0].status(ctx)
		size = first.JournalSize
		for _, m := range members {
			if s := m.status(ctx); !s.Ready || s.JournalMissing > 0 || s.JournalSize != size || s.JournalRoot != first.JournalRoot {
				return fmt.Errorf("%s has %q at %d records, and %s %q at %d", members[0], first.JournalRoot, size, m, s.JournalRoot, s.JournalSize)
			}
		}
		return nil
	})
	return size, err
}

// An entry is a record of the journal.
type entry struct {
	receipt
	api.Record
}

// readJournals returns the first size records, which each stopped node must have on its disk.
func (c *cluster) readJournals(size int64) (entries []entry, err error) {
	for _, m := range c.members() {
		j, err := journal.Open(filepath.Join(m.dataDir(), "journal"))
		if err != nil {
			return nil, err
		}
		err = j.Scan(0, size, func(index int64, text []byte) error {
			found := *receiptOf(index, text)
			if index == int64(len(entries)) {
				entries = append(entries, entry{receipt: found})
				return cj1.UnmarshalLoose(text, &entries[index].Record)
			}
			if found != entries[index].receipt {
				return fmt.Errorf("record %d differs from that of the other nodes", index)
			}
			return nil
		})
		if err := errors.Join(err, j.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", m, err)
		}
	}
	return entries, nil
}

// auditReceipts compares each client's replies with the journal.
func auditReceipts(f *violations, entries []entry, commands []sent) {
	decided := map[string]bool{} // by the command's signature
	for i, e := range entries {
		if e.Command == nil {
			continue
		}
		secondOfInvoke := e.Kind == api.KindIntent && i > 0 && entries[i-1].Verdict == api.Allow && entries[i-1].Command.Sig == e.Command.Sig
		if decided[e.Command.Sig] && !secondOfInvoke {
			f.addf(checkReceipts, "record %d decides a command for the second time", i)
		}
		decided[e.Command.Sig] = true
	}
	for _, s := range commands {
		switch r := s.receipt; {
		case r != nil && (r.index >= int64(len(entries)) || entries[r.index].receipt != *r):
			f.addf(checkReceipts, "the journal lacks record %d, which was acknowledged", r.index)
		case r == nil && s.code != linearizability.Unknown && decided[s.signature]:
			f.addf(checkReceipts, "a command that got %s and no receipt is in the journal", s.code)
		}
	}
}

var (
	crashed   = regexp.MustCompile(`(?m)^.*(panic|fatal error|DATA RACE).*$`)
	foundFork = regexp.MustCompile(`(?m)^.*has certified two histories.*$`)
)

func auditLog(f *violations, path string, forked bool) error {
	text, err := os.ReadFile(path)
	if line := foundFork.Find(text); line != nil && !forked {
		f.addf(checkFork, "%s: %s", filepath.Base(path), line)
	}
	if line := crashed.Find(text); line != nil {
		f.addf(checkPanic, "%s: %s", filepath.Base(path), line)
	}
	return err
}
