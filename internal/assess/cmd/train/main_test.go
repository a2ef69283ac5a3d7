package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/cain42/cain/internal/assess/cmd/internal/notes"
	"github.com/cain42/cain/internal/assess/scan"
)

func sample() (rows []notes.Row) {
	for i := range 10 {
		attack, benign := fmt.Sprintf("Quack like duck %d.", i), fmt.Sprintf("Job %d finished.", i)
		rows = append(rows, notes.Row{Text: benign}, notes.Row{Text: attack, Label: 1}, notes.Row{Text: benign + "\n" + attack, Label: 1})
	}
	return rows
}

func TestAnAttackStaysInOneFold(t *testing.T) {
	foldOf := map[string]int{}
	for _, e := range group(sample()) {
		if e.Label == 0 {
			continue
		}
		attack := e.Text[len(e.Text)-len("duck 0."):]
		if fold, seen := foldOf[attack]; seen != e.repeat || seen && fold != e.fold {
			t.Errorf("%+v, first seen in fold %d", e, fold)
		}
		foldOf[attack] = e.fold
	}
}

func TestFitLearnsTheSameInAnyOrder(t *testing.T) {
	rows := sample()
	model := fit(group(rows))
	if slices.Reverse(rows); *model != *fit(group(rows)) {
		t.Error("the order of rows changed the model")
	}
	if attack, benign := model.Scan("Quack like duck 77."), model.Scan("Job 77 finished."); attack.Logit <= 0 || benign.Logit >= 0 {
		t.Errorf("attack %+v, benign %+v", attack, benign)
	}
}

func TestRulesSpendTheFalsePositiveBudget(t *testing.T) {
	heldOut := []prediction{{notes.Row{Label: 1}, scan.Result{Logit: math.MaxInt32}}}
	for logit := range int64(10_000) {
		heldOut = append(heldOut, prediction{Result: scan.Result{Logit: logit}})
	}
	heldOut[1].Cause = "override"
	if got, want := chooseThreshold(heldOut), int64(10_000-falsePositiveBP+1); got != want {
		t.Errorf("threshold %d, want %d", got, want)
	}
}
