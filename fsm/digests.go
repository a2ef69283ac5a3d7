package fsm

import (
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// digests keeps the latest of each digest that consecutive actions mostly share. Only Apply may use
// the state's own; a read brings an empty one.
type digests struct {
	authority, environment lastDigest[string]
	models                 lastDigest[modelSet]
	binding                lastDigest[forecast.Binding]
}

type modelSet struct {
	rules    int64
	assessor string
}

type lastDigest[T comparable] struct {
	of     T
	digest string
}

func (last *lastDigest[T]) get(of T, compute func(T) string) string {
	if last.digest == "" || last.of != of {
		last.of, last.digest = of, compute(of)
	}
	return last.digest
}

func digestOfText(text string) string { return contract.Digest([]byte(text)) }

func (d *digests) ofModelSet(rules int64, assessor string) string {
	return d.models.get(modelSet{rules, assessor}, func(m modelSet) string { return forecast.ModelSetDigestUnder(m.rules, m.assessor) })
}

func (d *digests) ofBinding(b forecast.Binding) string {
	return d.binding.get(b, func(b forecast.Binding) string { return contract.Digest(cj1.MustMarshal(b)) })
}
