package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/transport"
)

const reportRuns = 5

// measureReports times whole runs of cainctl, from its start to its last line, against a company's journal.
func measureReports(out io.Writer, dir string, size int64, cainctl string) {
	began, year := time.Now(), time.Now().Year()-1
	c := generateCompany(dir, size, year)
	fmt.Fprintf(out, "generated %d records in %.1f s\n", c.journal.Size(), time.Since(began).Seconds())

	began = time.Now()
	indexed, err := c.index.Update(context.Background(), 0)
	c.Must(err)
	fmt.Fprintf(out, "indexed %d records in %.1f s, in %d bytes each\n", indexed, time.Since(began).Seconds(), c.indexBytes()/max(indexed, 1))

	server := httptest.NewServer(transport.NewHandler(auditOnly{world: c.diskWorld}))
	defer server.Close()
	profile := c.writeProfile(server.URL)
	for i, line := range []string{
		fmt.Sprintf("report actions --class refund --over $100 --month %d-03", year),
		"report spend --by agent,day",
		"report spend --by agent,day --csv",
		"report spend --by agent,day --json",
		"journal list --mission build",
	} {
		var times []time.Duration
		var lines int
		for range reportRuns {
			cmd := exec.Command(cainctl, append(strings.Fields(line), "--profile", profile)...)
			cmd.Env, cmd.Stderr, began = []string{"HOME=" + dir}, os.Stderr, time.Now()
			text, err := cmd.Output()
			c.Must(err)
			times, lines = append(times, time.Since(began)), bytes.Count(text, []byte("\n"))
		}
		if i == 0 && max(lines-1, 0) != c.largeInMarch {
			c.Fatalf("the report has %d lines for %d refunds", lines, c.largeInMarch)
		}
		slices.Sort(times)
		fmt.Fprintf(out, "%-60s %7d lines  median %.3f s  slowest %.3f s\n", line, lines, times[reportRuns/2].Seconds(), times[reportRuns-1].Seconds())
	}
}

func (d *diskWorld) indexBytes() (total int64) {
	files, _ := filepath.Glob(filepath.Join(d.dir, "summaries", "*")) // the pattern is valid
	for _, path := range files {
		info, err := os.Stat(path)
		d.Must(err)
		total += info.Size()
	}
	return total
}

// writeProfile registers a new auditor, and returns the folder of a profile with its key.
func (d *diskWorld) writeProfile(endpoint string) string {
	dir := filepath.Join(d.dir, "profile")
	d.Must(os.MkdirAll(filepath.Join(dir, "keys"), 0o700))
	signer, err := keys.Generate(filepath.Join(dir, "keys", "accountant"))
	d.Must(err)
	d.Do("operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: "accountant", Key: signer.Key(), Roles: []api.Role{api.RoleAuditor}}).OK()
	d.flush()
	for name, content := range map[string]any{
		"profile.json": client.Profile{Endpoints: []string{endpoint}, Cluster: d.ClusterID(), Tenant: d.Tenant},
		"trust.json":   d.State.Trust().Records()[0],
	} {
		d.Must(os.WriteFile(filepath.Join(dir, name), cj1.MustMarshal(content), 0o600))
	}
	return dir
}

func (b auditOnly) Read(_ context.Context, token contract.Signed, q api.Query) api.Reply {
	answer, _ := b.world.State.Query(b.world.Tenant, token.Key, q, b.world.Now)
	return answer(b.world.journal.Read)
}
