package llm

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/enforce/permit"
)

// The gateway's own codes. Every other is the cluster's.
const (
	codeUnpriced  api.Code = "MODEL_UNPRICED"
	codeWebSocket api.Code = "WEBSOCKET_UNSUPPORTED"
	codeOff       api.Code = "GATEWAY_OFF"
	codeUpstream  api.Code = "UPSTREAM_FAILED"
)

func refusalf(status int, code api.Code, format string, args ...any) *gateway.Refusal {
	return &gateway.Refusal{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// refuse answers a request that is not forwarded.
func (g *Gateway) refuse(w http.ResponseWriter, providerName string, refusal *gateway.Refusal) {
	g.metrics.countRefusal(string(refusal.Code))
	// Some clients retry a 403, and others take it for a bad key and hide the message.
	status := refusal.Status
	if status == http.StatusForbidden && refusal.Code != api.CodeForbidden {
		status = provider.StatusRefused
	}
	provider.WriteError(w, providerName, status, string(refusal.Code), "CAIN refused the call: "+refusal.Message)
}

// refusalOf words an error for the caller, who is not to learn the nodes' addresses.
func refusalOf(err error) *gateway.Refusal {
	if refusal, ok := errors.AsType[*gateway.Refusal](err); ok {
		return refusal
	}
	if stopped, ok := errors.AsType[*permit.Stopped](err); ok {
		if stopped.Code == api.CodeUnavailable || stopped.Code == api.CodeLeaseLapsed {
			return refusalf(http.StatusServiceUnavailable, stopped.Code, "%v", stopped)
		}
		return refusalf(provider.StatusRefused, stopped.Code, "%v", stopped)
	}
	if p, ok := errors.AsType[*permit.Pending](err); ok {
		return refusalf(provider.StatusRefused, api.CodeApprovalRequired, "it needs the approval of %s, and request %s is still open%s; send the same call again once it is approved",
			p.Needs, p.RequestID, p.Because())
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && permit.Refused(err) {
		return refusalf(provider.StatusRefused, refusal.Code, "%s", refusal.Message)
	}
	if client.CodeOf(err) == api.CodeRateLimited {
		return refusalf(http.StatusServiceUnavailable, api.CodeRateLimited, "the cluster is limiting the rate of this agent's requests; try again")
	}
	return refusalf(http.StatusServiceUnavailable, api.CodeUnavailable, "a majority of the cluster's nodes did not answer, and nothing was sent to the provider; try again")
}

func unpriced(model, holder string) *gateway.Refusal {
	return refusalf(provider.StatusRefused, codeUnpriced, "the price table has no model %s, and %s caps cost; add the model to a file for --prices, or set max_cost to unlimited and cap only tokens",
		model, holderName(holder))
}

func holderName(holder string) string {
	return "the " + strings.Replace(holder, ":", " ", 1)
}

// refusal says what is left, and what the call would need at its lowest output limit.
func (s shortfall) refusal(q *quote) *gateway.Refusal {
	amount := func(n int64) string { return missionfile.FormatAmount(s.dimension, n) }
	if s.dimension == contract.MaxCostMicros {
		amount = dollars
	}
	text := fmt.Sprintf("%s has %s left of its %s of %s", holderName(s.Holder), amount(max(s.free(), 0)), missionfile.BudgetName(s.dimension), amount(s.Usage.Limit))
	if s.Limit != nil && s.RetryAt != 0 {
		text += " until " + yamlfile.FormatTime(s.RetryAt)
	}
	switch {
	case s.free() < 0:
		text += ", having used " + amount(s.Usage.Used)
	case s.dimension.IsCost():
		text += ", and this call could take " + amount(q.hold(q.floor)[s.dimension.CostName()])
		if q.floor < q.wanted {
			text += fmt.Sprintf(" even with its output limited to %d tokens", q.floor)
		}
	}
	if _, later := s.fit(q, q.wanted); later != noFit {
		return refusalf(provider.StatusRefused, api.CodeBudgetExhausted, "%s; calls that are still running hold %s, and did not settle in time", text, amount(s.returning()))
	}
	if s.Holder == "mission" {
		text += "; its principal can raise that"
	}
	return refusalf(provider.StatusRefused, api.CodeBudgetExhausted, "%s", text)
}

// dollars is exact, and has at least the cents.
func dollars(micros int64) string {
	const million = 1_000_000
	fraction := fmt.Sprintf("%06d", micros%million)
	return fmt.Sprintf("$%d.%s%s", micros/million, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}
