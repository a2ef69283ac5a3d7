package fsmtest

import (
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// RestorePoint is a digest that stands for a restore point.
var RestorePoint = contract.Digest([]byte("restore point"))

// Finding makes the leader find just these hazards in every action from now on.
// The rules can then be tested whatever the assessor makes of a line.
func (w *World) Finding(pushes bool, hazards ...forecast.Hazard) {
	w.reassess = func(a *forecast.Assessment) { a.Hazards, a.Pushes = hazards, pushes }
}

// hazards mostly has discarded work, which is what stakes matter to.
func (d dice) hazards() (hazards []forecast.Hazard) {
	for _, name := range contract.Hazards() {
		if d.percent(4) || name == contract.HazardDiscardsWork && d.percent(60) {
			hazards = append(hazards, forecast.Hazard{Name: name, Extent: choose(d, forecast.ExtentOne, forecast.ExtentMany, forecast.ExtentAll), Part: choose(d, "", "rm a")})
		}
	}
	return hazards
}

// stakes returns nil under a rules version that has none.
func (d dice) stakes(rules int64) *forecast.Stakes {
	if rules < 2 || d.percent(40) {
		return nil
	}
	s := &forecast.Stakes{Paths: choose(d, forecast.Paths{}, forecast.Paths{}, forecast.Paths{Root: "/app"}, forecast.Paths{Home: "/app/docs", TmpDir: "/tmp", Root: "/"}),
		RestorePoint: choose(d, "", RestorePoint), Push: choose(d, "", forecast.PushBranch, forecast.PushDefaultBranch, forecast.PushUnknownRemote)}
	if d.percent(80) {
		part := func(of int64) int64 { return min(of, choose(d, 0, 0, 1, 9, 10, 100, 1000, of)) }
		l := &forecast.Loss{Files: part(contract.Unlimited), Bytes: choose(d, int64(0), 10<<20-1, 10<<20, 100<<20, 1<<30), Commits: part(100), Settings: d.percent(8)}
		l.UniqueFiles, l.UnsavedCommits = part(l.Files), part(l.Commits)
		l.UnsavedFiles, s.Loss = part(l.UniqueFiles), l
	}
	return s
}
