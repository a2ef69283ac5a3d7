package metrics

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/missionfile"
)

// maxMissions bounds the series of one scrape.
const maxMissions = 10_000

// ServeHTTP answers a scrape. The missions' series name tenants' things, so they are a scrape of their own, with a token.
func (m *metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !r.URL.Query().Has("missions") {
		m.public.ServeHTTP(w, r)
		return
	}
	token := m.node.MetricsToken()
	if token == "" {
		http.Error(w, "this node has no metrics_token, so it shows no missions", http.StatusForbidden)
		return
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token)); !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(a[:], b[:]) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send the contents of the node's metrics_token as a bearer token", http.StatusUnauthorized)
		return
	}
	defer m.missionScrapes.Add(-1)
	var missions []mission
	if m.missionScrapes.Add(1) > maxScrapes || m.node.ViewState(func(state *fsm.State, now int64) { missions = copyMissions(state, now) }) != nil {
		http.Error(w, "the node is busy or stopping", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	writeMissions(w, missions, maxMissions)
}

type mission struct {
	fsm.Standing
	tenant  string
	blocked bool
	fullest float64 // the largest part of a cap that is used
}

// copyMissions does no more than it must, since the state is locked.
func copyMissions(state *fsm.State, now int64) (all []mission) {
	for tenant := range state.TenantNames() {
		for standing := range state.Standings(tenant, now) {
			all = append(all, mission{Standing: *standing, tenant: tenant})
			all[len(all)-1].Caps = slices.Clone(standing.Caps)
		}
	}
	return all
}

// writeMissions writes the text format itself: the library would make and sort an object for each of some
// hundred thousand samples. The labels are validated names, which need no escaping.
func writeMissions(to io.Writer, all []mission, limit int) {
	for i := range all {
		m := &all[i]
		m.blocked = m.Status != api.MissionActive
		for i := range m.Caps {
			c := &m.Caps[i]
			m.blocked, m.fullest = m.blocked || missionfile.Blocks(&c.LimitView), max(m.fullest, float64(c.Used)/float64(max(c.Amount, 1)))
		}
	}
	if len(all) > limit {
		slices.SortFunc(all, func(a, b mission) int {
			return cmp.Or(cmp.Compare(oneIf(b.blocked), oneIf(a.blocked)), cmp.Compare(b.fullest, a.fullest), cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.MissionID, b.MissionID))
		})
	}
	shown := all[:min(len(all), limit)]
	w := &gaugeWriter{out: bufio.NewWriterSize(to, 64<<10)}
	defer w.out.Flush()
	w.begin("cain_missions_omitted", "Live missions that this scrape has no room for.")
	w.sample(float64(len(all) - len(shown)))
	w.begin("cain_mission_blocked", "1 if the mission is suspended or revoked, or a budget or limit leaves it no action.")
	for _, m := range shown {
		w.sample(oneIf(m.blocked), "tenant", m.tenant, "mission", m.MissionID)
	}
	w.begin("cain_mission_expiry_timestamp_seconds", "When the mission expires, if it does.")
	for _, m := range shown {
		if m.ExpiresAt != contract.Unlimited {
			w.sample(float64(m.ExpiresAt/1000), "tenant", m.tenant, "mission", m.MissionID)
		}
	}
	eachCap := func(amount func(*fsm.Cap) int64) {
		for _, m := range shown {
			for i := range m.Caps {
				c, window := &m.Caps[i], "total"
				if c.ResetsAt != 0 {
					window = string(c.Window())
				}
				name, per := unitOf(c.Dimension)
				w.sample(float64(amount(c))/per, "tenant", m.tenant, "mission", m.MissionID, "budget", name, "window", window)
			}
		}
	}
	w.begin("cain_mission_budget", "The amount of a budget or limit.")
	eachCap(func(c *fsm.Cap) int64 { return c.Amount })
	w.begin("cain_mission_budget_used", "How much of a budget or limit is used or held.")
	eachCap(func(c *fsm.Cap) int64 { return c.Used + c.Held })
}

// unitOf returns a dimension's label, and how many of its units make one of the label's.
func unitOf(dimension string) (name string, per float64) {
	switch dimension {
	case contract.MaxCostMicros.String():
		return "cost_dollars", 1e6
	case contract.MaxRuntimeMS.String():
		return "runtime_seconds", 1e3
	}
	return strings.TrimPrefix(dimension, "max_"), 1
}

// A gaugeWriter ignores errors, which only say that the scraper has gone.
type gaugeWriter struct {
	out  *bufio.Writer
	name string
}

func (w *gaugeWriter) begin(name, help string) {
	w.name = name
	_, _ = fmt.Fprintf(w.out, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
}

// sample takes each label's name and then its value.
func (w *gaugeWriter) sample(value float64, labels ...string) {
	line, separator := append(w.out.AvailableBuffer(), w.name...), byte('{')
	for pair := range slices.Chunk(labels, 2) {
		line = append(append(append(append(append(line, separator), pair[0]...), `="`...), pair[1]...), '"')
		separator = ','
	}
	if len(labels) > 0 {
		line = append(line, '}')
	}
	_, _ = w.out.Write(append(strconv.AppendFloat(append(line, ' '), value, 'f', -1, 64), '\n'))
}
