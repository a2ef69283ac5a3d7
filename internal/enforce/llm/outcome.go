package llm

import (
	"net/http"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/failpoint"
)

// outcome works out what a forwarded call cost, and counts it. Whenever that is in doubt, the hold stays.
func (x *exchange) outcome(hold contract.Cost) outcome {
	o, charged := outcome{api.Failed, hold}, "hold"
	if x.meter != nil && x.failure == nil && !x.meter.Failed() {
		o.status = api.Succeeded
	} else if x.failure != nil && refusalOf(x.failure).Code != codeUpstream {
		o.status = api.Interrupted
	}
	if !x.connected.Load() || provider.BillsNothing(x.endpoint.Provider, x.status) || movedElsewhere(x.status) {
		o.cost, charged = noCost(), "nothing"
	} else if cost, ok := x.usedCost(hold); ok {
		o.cost, charged = cost, "usage"
	}
	if failpoint.Planted(failpoint.FreeHangUp) && x.r.Context().Err() != nil {
		o.cost = noCost()
	}
	x.metrics.calls.Add(1, x.quote.label, charged)
	x.metrics.cost.Add(o.cost[costName], x.quote.label)
	x.metrics.tokens.Add(o.cost[tokensName], x.quote.label)
	return o
}

// movedElsewhere leaves out 302 and 303, by which a server may point to the result of a call that it has run.
func movedElsewhere(status int) bool {
	return status == http.StatusMovedPermanently || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// usedCost prices the usage that the provider reported, if it did.
func (x *exchange) usedCost(hold contract.Cost) (contract.Cost, bool) {
	if x.meter == nil {
		return nil, false
	}
	used, ok := x.meter.Usage()
	if !ok {
		return nil, false
	}
	cost := contract.Cost{tokensName: min(used.Tokens(), contract.Unlimited)}
	if x.quote.priced {
		micros, err := x.config.Prices.Cost(x.quote.model, used)
		if cost[costName] = micros; err != nil {
			x.logf("a call to %s is charged at least its hold: %v", x.quote.model, err)
			cost[costName] = max(micros, hold[costName])
		}
	}
	if x.quote.class == contract.ClassModelCall && (cost[costName] > hold[costName] || cost[tokensName] > hold[tokensName]) {
		x.logf("a call to %s used %s and %d tokens, more than its hold of %s and %d; check the model's limits in the price table",
			x.quote.model, dollars(cost[costName]), cost[tokensName], dollars(hold[costName]), hold[tokensName])
	}
	return cost, true
}
