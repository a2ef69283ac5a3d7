package missionfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
)

func TestSetAmountChangesNothingElse(t *testing.T) {
	const head = "mission_id: m5\r\nprincipal: p\r\nobjective: 5 things # max_actions: 5\r\n"
	for _, c := range []struct {
		text   string
		window contract.Window
		want   string
	}{
		{"budget: {max_failures: 5, max_actions: 5, max_concurrency: 5}", "", "budget: {max_failures: 5, max_actions: 10, max_concurrency: 5}"},
		{"budget:\r\n  max_actions: 5,000 # plenty\r\n", "", "budget:\r\n  max_actions: 10 # plenty\r\n"},
		{"limits: {max_actions: [5/hour, '5 / Day']}", contract.Day, "limits: {max_actions: [5/hour, '10/day']}"},
		{"budget: {max_failures: 5}", "", ""},
	} {
		path := filepath.Join(t.TempDir(), "mission.yaml")
		if err := os.WriteFile(path, []byte(head+c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := SetAmount(path, contract.MaxActions, c.window, 10)
		text, _ := os.ReadFile(path)
		if got := strings.TrimPrefix(string(text), head); c.want == "" && (err == nil || got != c.text) || c.want != "" && got != c.want {
			t.Errorf("%q became %q, %v", c.text, got, err)
		}
	}
}
