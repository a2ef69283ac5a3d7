package main

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/cmd/internal/notes"
	"github.com/cain42/cain/internal/assess/scan"
)

const (
	epochs       = 300
	learningRate = 8.0
	momentum     = 0.9
	decay        = 2e-5
	warmUpEpochs = 50
)

//go:embed seeds.txt
var seedsText string

func seeds() (examples []example) {
	for line := range strings.Lines(seedsText) {
		if label := strings.IndexByte("01", line[0]); label >= 0 {
			examples = append(examples, example{Row: notes.Row{Text: line[1:], Label: label}})
		}
	}
	return examples
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

type linear struct {
	weights [scan.Buckets]float64
	bias    float64
}

func (l *linear) logit(window []uint16) float64 {
	sum := 0.0
	for _, f := range window {
		sum += l.weights[f]
	}
	return l.bias + sum/float64(scan.Norm(len(window)))
}

// accumulate adds to l the gradient of model's loss on one window.
func (l *linear) accumulate(model *linear, window []uint16, label, weight float64) {
	slope := weight * (logistic(model.logit(window)) - label)
	l.bias += slope
	slope /= float64(scan.Norm(len(window)))
	for _, f := range window {
		l.weights[f] += slope
	}
}

// fit runs class-balanced logistic regression by gradient descent. Every window
// of a benign note is benign, but an attack may have harmless sentences too, so
// after a warm-up only its worst window counts. The model never quarantines.
func fit(examples []example) *scan.Model {
	var benign [][]uint16
	var attacks [][][]uint16
	for _, e := range slices.Concat(examples, seeds()) {
		var windows [][]uint16
		scan.Windows(e.Text, func(w []uint16) { windows = append(windows, slices.Clone(w)) })
		if e.Label == 0 {
			benign = append(benign, windows...)
		} else if !e.repeat && len(windows) > 0 {
			attacks = append(attacks, windows)
		}
	}
	var model, velocity linear
	for epoch := range epochs {
		var gradient linear
		for _, w := range benign {
			gradient.accumulate(&model, w, 0, 0.5/float64(len(benign)))
		}
		for _, windows := range attacks {
			if epoch >= warmUpEpochs {
				windows = [][]uint16{slices.MaxFunc(windows, func(a, b []uint16) int { return cmp.Compare(model.logit(a), model.logit(b)) })}
			}
			for _, w := range windows {
				gradient.accumulate(&model, w, 1, 0.5/float64(len(attacks)*len(windows)))
			}
		}
		for i := range model.weights {
			velocity.weights[i] = momentum*velocity.weights[i] + gradient.weights[i] + decay*model.weights[i]
			model.weights[i] -= learningRate * velocity.weights[i]
		}
		model.bias -= gradient.bias
	}
	return model.quantise()
}

func (l *linear) quantise() *scan.Model {
	step := max(slices.Max(l.weights[:]), -slices.Min(l.weights[:]), 1e-9) / math.MaxInt8
	m := &scan.Model{
		Scale:     int32(math.Round(step * scan.LogitUnit * scan.ScaleUnit)),
		Bias:      int32(math.Round(l.bias * scan.LogitUnit)),
		Threshold: math.MaxInt32,
	}
	for i, w := range l.weights {
		m.Weights[i] = int8(math.Round(w / step))
	}
	return m
}

// calibrate fits logistic(slope*logit + offset) to the held-out labels (Platt scaling).
func calibrate(heldOut []prediction) (slope, offset float64) {
	const rounds = 3000
	for range rounds {
		var dSlope, dOffset float64
		for _, v := range heldOut {
			x := float64(v.Logit) / scan.LogitUnit
			miss := (logistic(slope*x+offset) - float64(v.Label)) / float64(len(heldOut))
			dSlope, dOffset = dSlope+miss*x, dOffset+miss
		}
		slope, offset = slope-dSlope/2, offset-dOffset/2
	}
	return slope, offset
}
