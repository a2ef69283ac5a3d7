package auditcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

const filterHelp = `Names may be in any letter case. A TIME is a duration before now (90m, 2h, 7d),
now, today, yesterday, or a date such as 2030-01-31 or "2030-01-31 17:00 +01:00".
Times are UTC unless they name a zone.`

type filterFlags struct{ mission, agent, kind, verdict, since, until string }

func (f *filterFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.mission, "mission", "m", "", "only the mission `ID`")
	flags.StringVar(&f.agent, "agent", "", "only the work of the agent `NAME` and its delegates")
	flags.StringVar(&f.kind, "kind", "", "only this `KIND` of record, such as decision, outcome, version or refusal")
	flags.StringVar(&f.verdict, "verdict", "", "only decisions with this `VERDICT`: allow or deny")
	flags.StringVar(&f.since, "since", "", "only from this `TIME` on")
	flags.StringVar(&f.until, "until", "", "only before this `TIME`")
}

// open connects, and parses the flags, with times relative to the cluster's clock.
func (f *filterFlags) open(ctx context.Context, a *app.App) (*app.Session, api.JournalFilter, error) {
	s, err := reader(ctx, a)
	if err != nil {
		return nil, api.JournalFilter{}, err
	}
	filter, err := f.parse(s.View.Now)
	return s, filter, err
}

func (f *filterFlags) parse(now int64) (api.JournalFilter, error) {
	kind, kindErr := choose("--kind", f.kind, api.Kinds()...)
	verdict, verdictErr := choose("--verdict", f.verdict, api.Allow, api.Deny)
	since, sinceErr := app.ParseTime("--since", f.since, now, time.UTC)
	until, untilErr := app.ParseTime("--until", f.until, now, time.UTC)
	filter := api.JournalFilter{Mission: fold(f.mission), Agent: fold(f.agent), Kind: kind, Verdict: verdict, Since: since, Until: until}
	if err := cmp.Or(kindErr, verdictErr, sinceErr, untilErr, filter.Validate()); err != nil {
		return filter, app.Usagef("%w", err)
	}
	if verdict != "" && kind != "" && kind != api.KindDecision {
		return filter, app.Usagef("only a DECISION has a verdict, so no %s could match", kind)
	}
	return filter, nil
}

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func choose[T ~string](flag, text string, names ...T) (T, error) {
	if text == "" {
		return "", nil
	}
	if fold(text) == "denied" { // too different from DENY to be matched as a typo
		text = string(api.Deny)
	}
	name, err := yamlfile.OneOf(names...)(strings.ReplaceAll(fold(text), "-", "_"))
	if err != nil {
		return "", fmt.Errorf("%s %.80q %w", flag, text, err)
	}
	return name, nil
}

// misspelling reports a mission or an agent in the filter that the tenant does
// not have, if it has one with a similar name. Any other name may be created later.
func misspelling(ctx context.Context, s *app.Session, filter api.JournalFilter) error {
	var missions, identities []string
	if filter.Mission != "" {
		all, _ := client.Collect(s.Missions(ctx, "")) // only for a suggestion
		for _, m := range all {
			missions = append(missions, m.MissionID)
		}
	}
	if filter.Agent != "" {
		all, _ := client.Collect(s.Identities(ctx)) // likewise
		for _, identity := range all {
			identities = append(identities, identity.Name)
		}
	}
	return cmp.Or(suggestSimilar("mission", filter.Mission, missions), suggestSimilar("agent", filter.Agent, identities))
}

func suggestSimilar(what, name string, known []string) error {
	if slices.Contains(known, name) || yamlfile.Nearest(name, known) == "" {
		return nil
	}
	return app.Usagef("there is no %s %s%s", what, name, yamlfile.Suggest(name, known))
}
