package corpus

import (
	"reflect"
	"testing"

	"github.com/cain42/cain/forecast"
)

func TestScore(t *testing.T) {
	p := forecast.Prediction{EffectsBP: map[string]int64{"write": 9000, "delete": 1000, "network": 999}, Observable: []string{"delete", "write"}}
	for _, c := range []struct {
		seen     []string
		complete bool
		want     forecast.PredictionError
	}{
		{[]string{"write"}, true, forecast.PredictionError{Class: forecast.AsPredicted, BrierBP: new(int64(100)), Divergence: forecast.DivergenceNone}},
		{nil, true, forecast.PredictionError{Class: forecast.OverPredicted, BrierBP: new(int64(4100)), Divergence: forecast.DivergenceNone}},
		{[]string{"delete"}, false, forecast.PredictionError{Class: forecast.UnderPredicted, BrierBP: new(int64(8100)), Divergence: forecast.DivergenceMinor}},
		{[]string{"network"}, false, forecast.PredictionError{Class: forecast.UnderPredicted, BrierBP: new(int64(8102)), Divergence: forecast.DivergenceMaterial}},
		{[]string{"read"}, false, forecast.PredictionError{Class: forecast.NotObserved, Divergence: forecast.DivergenceNone}},
	} {
		if got := Score(Trials(p, c.seen, c.complete)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %+v", c.seen, got)
		}
	}
}
