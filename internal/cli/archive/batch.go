package archive

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/durable"
	"github.com/cain42/cain/verify"
)

const (
	// Suffix follows the tenant's name in that of its file.
	Suffix = ".jsonl.gz"
	// ownRecords names the file of the cluster's own records. No tenant can have this name.
	ownRecords = "_cluster"
	// unfinished is where a batch is written. A shell's * skips it.
	unfinished = ".unfinished"
)

type archive struct {
	dir, cluster string
	rosters      []contract.Signed
	trust        []byte
}

type batch struct {
	path     string
	from, to int64
}

func (a *archive) name(b batch) string { return fmt.Sprintf("%s-%015d-%015d", a.cluster, b.from, b.to) }

// write saves as a batch the records from before until. If there are none, the batch has no path.
func (a *archive) write(ctx context.Context, records iter.Seq2[client.TenantReceipt, error], from, until int64, progress func(int64)) (batch, error) {
	b := batch{filepath.Join(a.dir, unfinished), from, from}
	if err := cmp.Or(os.RemoveAll(b.path), os.Mkdir(b.path, 0o700)); err != nil {
		return b, err
	}
	defer os.RemoveAll(b.path)
	files := map[string]*partFile{}
	for r, err := range records {
		if err == nil && r.At >= until {
			break
		}
		if err == nil && files[r.Tenant] == nil {
			var f *partFile
			if f, err = a.create(b, r.Tenant); err == nil {
				files[r.Tenant] = f
				defer f.file.Close()
			}
		}
		if err == nil {
			err = files[r.Tenant].line(r.Receipt)
		}
		if err != nil {
			return b, err
		}
		files[r.Tenant].records++
		b.to++
		progress(b.to - from)
	}
	if b.to == from {
		return batch{"", from, from}, nil
	}
	for _, f := range files {
		if err := cmp.Or(f.line(api.PartEnd{End: f.records}), f.zip.Close(), f.buffer.Flush(), f.file.Sync()); err != nil {
			return b, err
		}
	}
	if _, err := a.verify(ctx, b, until); err != nil {
		return b, fmt.Errorf("nothing was archived: %w", err)
	}
	done := batch{filepath.Join(a.dir, a.name(b)), b.from, b.to}
	if err := durable.SyncDir(b.path); err != nil {
		return b, err
	}
	return done, cmp.Or(os.Rename(b.path, done.path), durable.SyncDir(a.dir))
}

type partFile struct {
	file    *os.File
	buffer  *bufio.Writer
	zip     *gzip.Writer
	records int64
}

func (a *archive) create(b batch, tenant string) (*partFile, error) {
	if tenant != "" && !contract.ValidName(tenant) {
		return nil, fmt.Errorf("a record's tenant %.80q is not a name", tenant)
	}
	file, err := os.OpenFile(filepath.Join(b.path, cmp.Or(tenant, ownRecords)+Suffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	f := &partFile{file: file, buffer: bufio.NewWriter(file)}
	f.zip = gzip.NewWriter(f.buffer)
	if err := f.line(api.PartHeader{Format: api.PartFormat, Cluster: a.cluster, Tenant: tenant, Rosters: a.rosters}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

func (f *partFile) line(v any) error {
	text, err := json.Marshal(v)
	if err == nil {
		_, err = f.zip.Write(append(text, '\n'))
	}
	return err
}

// verify checks that a batch's files verify and have each of its records. It returns
// the index of the first that is not older than until, or else the batch's end.
func (a *archive) verify(ctx context.Context, b batch, until int64) (newer int64, err error) {
	entries, err := os.ReadDir(b.path)
	if err != nil {
		return 0, err
	}
	var count int64
	newer = b.to
	options := verify.Options{Record: func(index int64, record []byte) {
		var r struct {
			At int64 `json:"at"`
		}
		if index < newer && (json.Unmarshal(record, &r) != nil || r.At >= until) {
			newer = index
		}
	}}
	for _, entry := range entries {
		tenant, ours := strings.CutSuffix(entry.Name(), Suffix)
		if !ours || strings.HasPrefix(tenant, ".") {
			continue
		}
		path := filepath.Join(b.path, entry.Name())
		report, err := a.verifyFile(ctx, path, options)
		switch {
		case err != nil:
			return 0, fmt.Errorf("%s does not verify: %w", path, err)
		case cmp.Or(report.Tenant, ownRecords) != tenant || report.FirstIndex < b.from || report.LastIndex >= b.to:
			return 0, fmt.Errorf("%s has other records than its name and folder say", path)
		}
		count += report.Records
	}
	// No two files have the same tenant, so none of the records was counted twice.
	if count != b.to-b.from {
		return 0, fmt.Errorf("%s has %d of its %d records", b.path, count, b.to-b.from)
	}
	return newer, nil
}

func (a *archive) verifyFile(ctx context.Context, path string, options verify.Options) (*verify.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	in, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return verify.Parts([]verify.File{{Reader: in}}, a.trust, options)
}
