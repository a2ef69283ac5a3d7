package missioncmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
)

// bindEffects makes the approval of a first version name the policy's effect
// declarations, and returns them for the principal to see.
func (s *session) bindEffects(v *client.Version) ([]forecast.Declaration, error) {
	if v.Succession.Seq != 1 || s.tenant.Rules < 2 {
		return nil, nil
	}
	view, err := s.client.Policy(s.ctx)
	if client.CodeOf(err) == api.CodeForbidden {
		s.app.Warnf("%s may not read the policy, so the effect declarations that the mission would keep are not shown", s.tenant.Caller.Name)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	v.EffectsDigest = view.Policy.EffectsDigest()
	return view.Policy.Effects, nil
}

// effectsDiffer reports whether the policy's declarations are not those that the mission keeps.
// It is false for an agent, which may not read the policy.
func (s *session) effectsDiffer(m *api.MissionView) (bool, error) {
	if m.Effects == nil {
		return false, nil
	}
	view, err := s.client.Policy(s.ctx)
	if client.CodeOf(err) == api.CodeForbidden {
		return false, nil
	}
	return err == nil && view.Policy.EffectsDigest() != m.Effects.Digest, err
}

func acceptEffectsCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := onMission(a, &cobra.Command{
		Use:   "accept-effects [MISSION]",
		Short: "Accept the policy's current effect declarations, as the mission's principal",
		Long: `A mission keeps the policy's effect declarations as they were at its first
version. Later ones can add effects to an action, but remove none, not even
"unknown", until the principal accepts them. This shows both lists and what the
new one removes, asks, and signs for exactly the new one.`,
		Example: "  cainctl mission accept-effects fix-build",
	}, func(s *session, m *api.MissionView) error {
		s, err := s.as(m.Principal)
		if err != nil {
			return err
		}
		return s.acceptEffects(m, yes)
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "accept without asking")
	return cmd
}

type acceptResult struct {
	api.EffectsAcceptArgs
	// Accepted is false if the mission had these declarations already.
	Accepted bool `json:"accepted"`
	// Removed has the effects that the mission's actions lose.
	Removed []forecast.Declaration `json:"removed"`
}

func (s *session) acceptEffects(m *api.MissionView, yes bool) error {
	a := s.app
	if refusal := checkLive(m); refusal != nil {
		return refusal
	}
	if m.Effects == nil {
		return app.Refusedf(api.CodeUpgradeRequired, "under rules version 1 a mission always follows the policy's declarations, so there is nothing to accept").
			WithHint("an admin raises the version with 'cainctl cluster upgrade'")
	}
	view, err := s.client.Policy(s.ctx)
	if err != nil {
		return err
	}
	kept, next := m.Effects.Declarations, view.Policy.Effects
	result := acceptResult{EffectsAcceptArgs: api.EffectsAcceptArgs{MissionID: m.MissionID, EffectsDigest: view.Policy.EffectsDigest()}}
	if result.EffectsDigest == m.Effects.Digest {
		return a.Result(result, func() { a.Printf("Nothing to accept: the mission %s has the policy's declarations.\n", m.MissionID) })
	}
	result.Removed = removedEffects(kept, next)
	printEffectsChange(a.Aside(), kept, next, result.Removed)
	if !yes {
		if err := a.Confirm(fmt.Sprintf("Accept these for %s as %s?", m.MissionID, s.tenant.Caller.Name)); err != nil {
			return err
		}
	}
	if _, err := s.client.AcceptEffects(s.ctx, result.EffectsAcceptArgs); err != nil {
		return err
	}
	result.Accepted = true
	return a.Result(result, func() {
		a.Printf("The mission %s now keeps the declarations of the policy %s.\n", m.MissionID, view.Policy.Version)
	})
}

func printEffectsChange(a *app.App, kept, next, removed []forecast.Declaration) {
	orNone := func(rows [][]any) [][]any {
		if len(rows) == 0 {
			return [][]any{{"  none, so every effect is unknown"}}
		}
		return rows
	}
	printSection(a, app.Plain.Of("The mission keeps:"), orNone(declarationRows("", kept)))
	printSection(a, app.Plain.Of("The policy declares (the first match counts):"), orNone(declarationRows("", next)))
	printSection(a, app.Yellow.Of("Removes these effects, so the contract's rules about them may stop applying:"), declarationRows("-", removed))
	if len(removed) == 0 {
		a.Printf("No effect is removed.\n\n")
	}
}

func declarationRows(sign string, list []forecast.Declaration) (rows [][]any) {
	for _, d := range list {
		where := "on any resource"
		if d.Resource != "" {
			where = "on " + d.Resource
		}
		rows = append(rows, []any{"  " + sign, d.Class, where, strings.Join(d.Effects, ", ")})
	}
	return rows
}

// removedEffects lists the effects that some action has under kept and lacks under next. The
// first match counts, so adding or moving a declaration can remove effects too. Where two
// patterns overlap only in part, it may list too much, but never too little.
func removedEffects(kept, next []forecast.Declaration) (removed []forecast.Declaration) {
	var classes []string
	for _, d := range slices.Concat(kept, next) {
		classes = append(classes, d.Class)
	}
	for _, class := range slices.Compact(slices.Sorted(slices.Values(classes))) {
		before, after := declarationsOf(class, kept), declarationsOf(class, next)
		for i, old := range before {
			for j, now := range after {
				lost := slices.DeleteFunc(slices.Clone(old.Effects), func(e string) bool { return e == contract.EffectRead || slices.Contains(now.Effects, e) })
				if len(lost) == 0 || !mayOverlap(old.Resource, now.Resource) {
					continue
				}
				comesFirst := func(d forecast.Declaration) bool {
					return inside(old.Resource, d.Resource) || inside(now.Resource, d.Resource)
				}
				if slices.ContainsFunc(before[:i], comesFirst) || slices.ContainsFunc(after[:j], comesFirst) {
					continue
				}
				where := now.Resource
				if inside(old.Resource, now.Resource) {
					where = old.Resource
				}
				removed = append(removed, forecast.Declaration{Class: class, Resource: where, Effects: lost})
			}
		}
	}
	return removed
}

// declarationsOf returns a class's declarations, and last what applies if none matches.
func declarationsOf(class string, list []forecast.Declaration) []forecast.Declaration {
	own := slices.DeleteFunc(slices.Clone(list), func(d forecast.Declaration) bool { return d.Class != class })
	return append(own, forecast.Declaration{Class: class, Effects: []string{contract.EffectUnknown}})
}

// inside reports whether outer matches all that inner does. An empty pattern matches everything.
func inside(inner, outer string) bool {
	if outer == "" || inner == outer {
		return true
	}
	p, innerErr := contract.ParsePattern(inner)
	q, outerErr := contract.ParsePattern(outer)
	return innerErr == nil && outerErr == nil && p.Inside(q)
}

// mayOverlap is false only if no resource matches both patterns.
func mayOverlap(a, b string) bool {
	aPrefix, _, aWild := strings.Cut(a, "*")
	bPrefix, _, bWild := strings.Cut(b, "*")
	return inside(a, b) || inside(b, a) || aWild && bWild && (strings.HasPrefix(aPrefix, bPrefix) || strings.HasPrefix(bPrefix, aPrefix))
}
