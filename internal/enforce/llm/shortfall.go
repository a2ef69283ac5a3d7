package llm

import (
	"errors"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// A shortfall is a budget or limit that has no room for a call.
type shortfall struct {
	api.Details
	dimension contract.Dimension
}

func shortfallOf(err error) (shortfall, bool) {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Code != api.CodeBudgetExhausted || refusal.Details == nil || refusal.Details.Usage == nil {
		return shortfall{}, false
	}
	dimension, ok := contract.ParseDimension(refusal.Details.Field)
	return shortfall{*refusal.Details, dimension}, ok
}

// free is negative in an overdraft.
func (s shortfall) free() int64 { return s.Usage.Limit - s.Usage.Used - s.Usage.Held }

// returning is what running and admitted actions may give back.
func (s shortfall) returning() int64 { return s.Unsettled + s.Usage.Held }

// fit returns the largest output limits, up to limit, that fit now and once all holds have come back.
func (s shortfall) fit(q *quote, limit int64) (now, later int64) {
	switch {
	case s.dimension == contract.MaxConcurrency && s.Usage.Limit > 0:
		return noFit, limit
	case !s.dimension.IsCost():
		return noFit, noFit
	}
	name := s.dimension.CostName()
	return q.largestWithin(name, s.free(), limit), q.largestWithin(name, s.free()+s.returning(), limit)
}
