package missioncmd

import (
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
)

// A revision is the step from one contract and plan to the next.
type revision struct {
	old             *contract.Mission // nil before the first version
	next            contract.Mission
	oldSteps, steps []contract.Step
	change          contract.Change
	// effects are the policy's declarations, which a first version keeps.
	effects []forecast.Declaration
	// used is what the mission has spent or holds, which a new version carries over.
	used   contract.Budget
	limits []api.LimitView // the installed version's
	// stopped says that the mission admits nothing, whatever its contract allows.
	stopped bool
	now     int64
}

func newRevision(current *api.MissionView, v *client.Version, now int64) *revision {
	r := &revision{next: v.Mission, steps: v.Plan.Steps, change: v.Change, now: now}
	if current != nil {
		r.old, r.oldSteps, r.limits = &current.Mission, current.Plan.Steps, current.Limits
		r.stopped = current.Status != api.MissionActive && current.Status != api.MissionExpired
		for d := range contract.Dimensions {
			usage := current.Budget[d.String()]
			r.used[d] = usage.Used + usage.Held
		}
	}
	return r
}

// versionOf builds the version that a file asks for. Steps that have started
// are carried forward, since every later plan must contain them.
func versionOf(cluster string, current *api.MissionView, f *missionfile.File, m contract.Mission) (*client.Version, error) {
	v, err := client.NewVersion(cluster, current, m)
	if err != nil || f.Steps == nil {
		return v, err
	}
	v.Plan.Steps = slices.Clone(f.Steps)
	if current == nil {
		return v, nil
	}
	for _, step := range current.Plan.Steps {
		if !current.Steps[step.ID].Started {
			continue
		}
		i := slices.IndexFunc(f.Steps, func(s contract.Step) bool { return s.ID == step.ID })
		if i < 0 {
			v.Plan.Steps = append(v.Plan.Steps, step)
		} else if describeStep(f.Steps[i]) == describeStep(step) {
			v.Plan.Steps[i] = step
		} else {
			return nil, app.Refusedf(api.CodePlanRewritesStarted, "step %s has started, so every later plan must contain it unchanged: %s",
				step.ID, describeStep(step)).WithHint("give the changed step a new id")
		}
	}
	return v, nil
}

// checkSameMission refuses what install rule 7 would, before anyone signs it.
func checkSameMission(old, next *contract.Mission) error {
	for _, f := range [][3]string{{"mission_id", old.MissionID, next.MissionID}, {"tenant", old.Tenant, next.Tenant},
		{"principal", old.Principal, next.Principal}} {
		if f[1] != f[2] {
			return app.Refusedf(api.CodeMissionIdentityChanged, "%s changes from %s to %s, which makes it another mission", f[0], f[1], f[2]).
				WithHint("versions of a mission share its mission_id, tenant and principal")
		}
	}
	return nil
}

func digestOf(m *contract.Mission) string {
	digest, err := contract.DigestOf(contract.DomainMission, m)
	if err != nil {
		panic(fmt.Sprintf("a valid mission has no digest: %v", err))
	}
	return digest
}

func (r *revision) sameContract() bool { return r.old != nil && digestOf(r.old) == digestOf(&r.next) }

func (r *revision) unchanged() bool {
	return r.sameContract() && len(planRows(r.oldSteps, r.steps)) == 0
}

// print shows the revision under a title. Under --json it goes to standard
// error, because whoever is asked to sign must still see it.
func (r *revision) print(a *app.App, title string) {
	a = a.Aside()
	a.Printf("%s: %s\n\n", app.Bold.Of(title), r.change.Classification)
	if r.old == nil {
		a.Printf("%s\n", app.Yellow.Of(fmt.Sprintf("A new mission (needs %s's approval):", r.next.Principal)))
		printNewContract(a, &r.next, r.now)
		a.Printf("\n")
		printSection(a, app.Yellow.Of("It keeps the policy's effect declarations (the first match counts):"), declarationRows("+", r.effects))
	} else {
		printSection(a, app.Yellow.Of(fmt.Sprintf("Widens (needs %s's approval):", r.next.Principal)), r.rows(r.change.Widened))
		printSection(a, app.Green.Of("Narrows:"), r.rows(r.change.Narrowed))
		printSection(a, app.Plain.Of("Neither widens nor narrows:"), r.neutralRows())
	}
	printSection(a, app.Plain.Of("Plan:"), planRows(r.oldSteps, r.steps))
	if r.old == nil || r.stopped || len(r.change.Widened) == 0 {
		return
	}
	if p, found := r.newlyAllowed(); found {
		a.Printf("Newly allowed by the contract, for example: %s\n\n", p.describe(r.now))
	}
}

func printSection(a *app.App, heading app.Styled, rows [][]any) {
	if len(rows) > 0 {
		a.Printf("%s\n", heading)
		a.Table(nil, rows)
		a.Printf("\n")
	}
}

func (r *revision) rows(entries []string) (rows [][]any) {
	for _, entry := range entries {
		sign, name, text := changeRow(entry, r.old, &r.next, r.now)
		rows = append(rows, []any{"  " + sign, name, text})
	}
	return rows
}

// neutralRows lists the added or removed scope patterns that another pattern covers.
func (r *revision) neutralRows() [][]any {
	var entries []string
	add := func(prefix string, patterns, others, listed []string) {
		for _, pattern := range patterns {
			if !slices.Contains(others, pattern) && !slices.Contains(listed, prefix+pattern) {
				entries = append(entries, prefix+pattern)
			}
		}
	}
	add("resource_scope:added:", r.next.ResourceScope, r.old.ResourceScope, r.change.Widened)
	add("resource_scope:removed:", r.old.ResourceScope, r.next.ResourceScope, r.change.Narrowed)
	add("approval_scope:added:", r.next.ApprovalScope, r.old.ApprovalScope, r.change.Widened)
	add("approval_scope:removed:", r.old.ApprovalScope, r.next.ApprovalScope, r.change.Narrowed)
	return r.rows(entries)
}
