package llm

import (
	"fmt"

	"github.com/cain42/cain/internal/enforce/gateway"
)

// metrics take a model's name from the price table, never from a caller, so their labels are bounded.
type metrics struct {
	page                                              *gateway.Metrics
	calls, cost, tokens, refusals, lowered, unsettled *gateway.Counter
}

func newMetrics() *metrics {
	page := &gateway.Metrics{}
	return &metrics{
		page:      page,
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
