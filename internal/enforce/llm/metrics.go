package llm

import (
	"fmt"
	"maps"
	"sync"

	"github.com/cain42/cain/internal/enforce/gateway"
)

// metrics take a model's name from the price table, never from a caller, so their labels are bounded.
type metrics struct {
	page                                              *gateway.Metrics
	calls, cost, tokens, refusals, lowered, unsettled *gateway.Counter

	mu      sync.Mutex
	refused map[string]int64
}

// Totals are what a gateway has served.
type Totals struct {
	Calls      int64 `json:"calls"`
	Tokens     int64 `json:"tokens"`
	CostMicros int64 `json:"cost_micros"`
	// Refusals counts the requests that were not forwarded, by code.
	Refusals map[string]int64 `json:"refusals,omitempty"`
	// Unsettled calls stay charged their hold, whatever the figures above say.
	Unsettled int64 `json:"unsettled,omitzero"`
}

// Totals returns the figures so far.
func (g *Gateway) Totals() Totals {
	m := g.metrics
	m.mu.Lock()
	defer m.mu.Unlock()
	return Totals{m.calls.Sum(), m.tokens.Sum(), m.cost.Sum(), maps.Clone(m.refused), m.unsettled.Sum()}
}

func (m *metrics) countRefusal(code string) {
	m.refusals.Add(1, code)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refused[code]++
}

func newMetrics() *metrics {
	page := &gateway.Metrics{}
	return &metrics{
		page:      page,
		refused:   map[string]int64{},
		calls:     page.Counter("cain_llm_calls_total", "Calls that were admitted and have ended, by how they were charged: usage, hold or nothing.", "model", "charged"),
		cost:      page.Counter("cain_llm_cost_micros_total", "What this gateway's calls were charged, in millionths of a dollar.", "model"),
		tokens:    page.Counter("cain_llm_tokens_total", "The tokens that this gateway's calls were charged.", "model"),
		refusals:  page.Counter("cain_llm_refusals_total", "Requests that were not forwarded, by code.", "code"),
		lowered:   page.Counter("cain_llm_lowered_total", "Calls whose output limit was lowered to fit a budget."),
		unsettled: page.Counter("cain_llm_settlements_failed_total", "Calls that stay charged their hold because the cluster took no report."),
	}
}

func (g *Gateway) logf(format string, args ...any) {
	if g.config.Log != nil {
		g.config.Log(fmt.Sprintf(format, args...))
	}
}
