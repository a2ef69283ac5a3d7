package corpus_test

import (
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/corpus"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/golden"
)

// These also pin rules version 1: if one fails, stored logs no longer replay.
func TestForecastVectors(t *testing.T) {
	golden.Check(t, "forecast", func(in struct {
		Class      string              `json:"class"`
		Resource   string              `json:"resource"`
		Assessment forecast.Assessment `json:"assessment"`
		Basis      forecast.Basis      `json:"basis"`
		Readers    []string            `json:"readers"`
		Seen       []string            `json:"seen"`
	}) any {
		f := forecast.Build(&forecast.Input{Class: in.Class, Resource: in.Resource, Assessment: &in.Assessment, Basis: in.Basis,
			Graph: forecast.Graph{Readers: in.Readers}, ModelSetDigest: forecast.ModelSetDigest("")})
		policy := forecast.DefaultPolicy()
		return map[string]any{"forecast": f, "forecast_digest": contract.Digest(cj1.MustMarshal(f)), "policy": policy,
			"gate": forecast.Gate(forecast.Allowed, f, &policy, "agent", 0), "prediction_error": corpus.Score(corpus.Trials(f.Prediction, in.Seen, true))}
	})
}
