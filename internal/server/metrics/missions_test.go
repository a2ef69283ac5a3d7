package metrics

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func worldOf(t testing.TB, missions int) *fsmtest.World {
	w := fsmtest.New(t)
	for i := range missions {
		w.Install(w.Mission(fmt.Sprint("m", i), func(m *contract.Mission) {
			m.Budget[contract.MaxTokens], m.Budget[contract.MaxActions], m.Budget[contract.MaxFailures] = 100, 1000, 20
			m.Limits = []contract.Limit{{Dimension: "max_cost_micros", Amount: 50e6, Window: "day"}}
		})).OK()
	}
	return w
}

func TestAFullScrapeKeepsTheMissionsNearestToALimit(t *testing.T) {
	w := worldOf(t, 4)
	w.Invoke("agent", "m2", fsmtest.Spend(90)).OK()
	w.Cancel("alice", "m0").OK()
	var out bytes.Buffer
	writeMissions(&out, copyMissions(w.State, w.Now), 1)
	text := out.String()
	if problems, err := promlint.New(&out).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("got %v, %v", problems, err)
	}
	if !strings.Contains(text, "cain_missions_omitted 2\n") || strings.Count(text, "mission=") != strings.Count(text, `mission="m2"`) ||
		!strings.Contains(text, `cain_mission_budget_used{tenant="dev",mission="m2",budget="tokens",window="total"} 90`) {
		t.Errorf("got %s", text)
	}
}

func TestTheManualNamesTheMissionsMetrics(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	writeMissions(&out, nil, 0)
	name := regexp.MustCompile(`cain_mission\w+`)
	for _, pair := range [][2]string{{string(manual), out.String()}, {out.String(), string(manual)}} {
		for _, metric := range name.FindAllString(pair[0], -1) {
			if !strings.Contains(pair[1], metric) {
				t.Errorf("%s is not both served and in the manual", metric)
			}
		}
	}
}

func BenchmarkScrapeMissions(b *testing.B) {
	w := worldOf(b, maxMissions)
	b.Run("locked", func(b *testing.B) {
		for b.Loop() {
			copyMissions(w.State, w.Now)
		}
	})
	b.Run("whole", func(b *testing.B) {
		for b.Loop() {
			writeMissions(io.Discard, copyMissions(w.State, w.Now), maxMissions)
		}
	})
}
