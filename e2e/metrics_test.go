package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/cain42/cain/api"
)

func (c cluster) scrapeText(t *testing.T, i int) string {
	t.Helper()
	status, text := fetchRoute(t, http.MethodGet, c.Profile.Endpoints[i]+"/metrics", "", "")
	if status != http.StatusOK {
		t.Fatalf("HTTP %d: %s", status, text)
	}
	return text
}

// scrape returns node i's samples, by series as the text format writes them.
func (c cluster) scrape(t *testing.T, i int) map[string]float64 {
	t.Helper()
	samples := map[string]float64{}
	for _, sample := range regexp.MustCompile(`(?m)^([^#].*) (\S+)$`).FindAllStringSubmatch(c.scrapeText(t, i), -1) {
		samples[sample[1]] = must(strconv.ParseFloat(sample[2], 64))
	}
	return samples
}

func (c cluster) awaitSamples(t *testing.T, i int, want map[string]float64) {
	t.Helper()
	eventually(t, fmt.Sprintf("node %d shows %v", i, want), func() bool {
		samples := c.scrape(t, i)
		for series, value := range want {
			if got, ok := samples[series]; !ok || got != value {
				return false
			}
		}
		return true
	})
}

func TestMetricsCountDecisionsAndBacklog(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newSecretTenant(t, c) // two actions allowed, and one that awaits approval
	agent, brief := tn.as("agent"), pay(1)
	brief.LeaseMS = 1
	must(agent.Invoke(t.Context(), brief, nil))
	_, err := agent.Admit(t.Context(), payment(101), nil)
	wantCode(t, err, api.CodeBudgetExhausted)

	sum := map[string]float64{}
	for i := range c.Size() {
		c.awaitSamples(t, i, map[string]float64{"cain_pending_approvals": 1, "cain_unknown_actions": 1})
		c.awaitSamples(t, i, map[string]float64{"cain_journal_records": float64(c.Node(i).View().JournalSize), "cain_ready": 1})
		for series, value := range c.scrape(t, i) {
			sum[series] += value
		}
	}
	// A leader that is deposed in mid-commit counts nothing, and its client is told REPLAY.
	if sum[`cain_replies_total{code="REPLAY"}`] == 0 {
		for series, want := range map[string]float64{
			`cain_decisions_total{code="OK"}`:                3,
			`cain_decisions_total{code="APPROVAL_REQUIRED"}`: 1,
			`cain_decisions_total{code="BUDGET_EXHAUSTED"}`:  1,
			`cain_replies_total{code="BUDGET_EXHAUSTED"}`:    1,
		} {
			if sum[series] != want {
				t.Errorf("%s sums to %v, want %v", series, sum[series], want)
			}
		}
	}
	for _, histogram := range []string{"cain_request_duration_seconds", "cain_commit_duration_seconds", "cain_entry_records"} {
		if sum[histogram+"_count"] < 5 || sum[histogram+"_sum"] <= 0 {
			t.Errorf("%s has %v observations", histogram, sum[histogram+"_count"])
		}
	}
	must(tn.as("alice").ApproveAction(t.Context(), api.RequestArgs{MissionID: missionID, RequestID: tn.request}))
	c.awaitSamples(t, 0, map[string]float64{"cain_pending_approvals": 0})
}

func TestMetricsShowALostFollowerAndWorkWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "acme")
	lost := c.Follower()
	up, lag := fmt.Sprintf(`cain_follower_up{follower="n%d"}`, lost+1), fmt.Sprintf(`cain_follower_lag_records{follower="n%d"}`, lost+1)
	c.Stop(lost)
	tn.install(100)
	eventually(t, "the leader shows the follower down and behind", func() bool {
		samples := c.scrape(t, c.Leader())
		return samples["cain_is_leader"] == 1 && samples[up] == 0 && samples[lag] > 0
	})
	c.Restart(lost)
	eventually(t, "the follower has caught up", func() bool {
		leader := c.Leader()
		samples := c.scrape(t, leader)
		return leader == lost || samples[up] == 1 && samples[lag] == 0
	})

	last := c.Leader()
	for i := range c.Size() {
		if i != last {
			c.Stop(i)
		}
	}
	c.awaitSamples(t, last, map[string]float64{"cain_ready": 0, "cain_is_leader": 0, "cain_has_leader": 0})
	eventually(t, "a former leader reports no followers", func() bool { return !strings.Contains(c.scrapeText(t, last), "cain_follower_") })
}

func TestAlertsAndManualNameTheRealMetrics(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	var text string
	eventually(t, "the leader has polled its followers", func() bool {
		text = c.scrapeText(t, c.Leader())
		return strings.Contains(text, "cain_follower_up")
	})
	manual, alerts := string(must(os.ReadFile("../docs/reference/monitoring.md"))), must(os.ReadFile("../deploy/alerts.yml"))
	manual, _, _ = strings.Cut(manual, "\n## Gateways\n")
	var served []string
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (\w+) (\w+)$`).FindAllStringSubmatch(text, -1) {
		name := family[1]
		if served = append(served, name); family[2] == "histogram" {
			served = append(served, name+"_bucket", name+"_count", name+"_sum")
		}
		if strings.HasPrefix(name, "cain_") && !strings.Contains(manual, "`"+name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
	for _, name := range regexp.MustCompile(`\b(cain|go|process)_\w+`).FindAllString(manual+string(alerts), -1) {
		if !slices.Contains(served, name) {
			t.Errorf("no node serves %s", name)
		}
	}
	var file struct {
		Groups []struct {
			Name  string
			Rules []struct {
				Alert, Expr, For    string
				Labels, Annotations map[string]string
			}
		}
	}
	if err := yaml.UnmarshalWithOptions(alerts, &file, yaml.Strict()); err != nil {
		t.Fatal(err)
	}
	for _, rule := range file.Groups[0].Rules {
		if rule.Expr == "" || !strings.Contains(manual, "`"+rule.Alert+"`") {
			t.Errorf("the alert %q has no expression, or the manual lacks it", rule.Alert)
		}
	}
}
