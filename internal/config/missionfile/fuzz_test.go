package missionfile

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/repo"
)

// FuzzFile checks that a file gives a valid contract, and that the contract's JSON is a file with the same meaning.
func FuzzFile(f *testing.F) {
	for _, name := range []string{"batch.yaml", "review.yaml", "support.yaml", "refund-agent/mission.yaml"} {
		text, err := os.ReadFile(repo.Path("examples", name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	for _, line := range []string{"resource_scope: [src/**, 'net:example.com']", "exemptions: ['command:git push']", "expires: 2030-01-31",
		"limits: {max_cost: [$5/day, $50/month], day_starts: '06:00', utc_offset: '+02:00'}", "approval_timeout: 2h", "budget: {max_tokens: 2M}"} {
		f.Add("mission_id: m\nprincipal: p\n" + line)
	}
	path := filepath.Join(f.TempDir(), "mission.yaml")
	f.Fuzz(func(t *testing.T, data string) {
		text, err := yamlfile.Text(path, []byte(data))
		if err != nil {
			return
		}
		file, err := parse(path, text, "", nil)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Fatalf("the error has a control character: %q", err)
			}
			return
		}
		m := file.Mission(1_800_000_000_000, nil)
		if problems := m.Validate(nil); len(problems) > 0 {
			t.Fatalf("the contract is invalid: %v", problems)
		}
		written := cj1.MustMarshal(m)
		again, err := parse(path, string(written), "", nil)
		if err != nil || !bytes.Equal(cj1.MustMarshal(again.mission), written) {
			t.Fatalf("%s does not read as itself: %v", written, err)
		}
	})
}
