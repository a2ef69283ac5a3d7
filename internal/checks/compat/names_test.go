package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
)

// namesIn returns the names that a record uses, each after its group in the table of rules versions, as in "contract limits.window".
// A refused command counts for nothing.
func namesIn(r *api.Record) []string {
	names := append(fields("assessment ", must(json.Marshal(r.Assessment))), "record "+string(r.Kind))
	if r.Command == nil || r.Code != api.CodeOK {
		return names
	}
	var command api.Command
	must(0, json.Unmarshal(r.Command.Body, &command))
	names = append(append(names, "op "+string(command.Op)), fields("args:"+string(command.Op)+" ", command.Args)...)
	if command.Op != api.OpMissionInstall {
		return names
	}
	var args api.InstallArgs
	must(0, json.Unmarshal(command.Args, &args))
	names = append(names, fields("contract ", args.Mission.Body)...)
	if args.Approval != nil {
		names = append(names, fields("approval ", args.Approval.Body)...)
	}
	m := must(contract.ParseMission(args.Mission.Body))
	addSelector := func(text string) {
		kind, _, _ := strings.Cut(text, ":")
		names = append(names, "selector "+kind)
	}
	for _, rule := range m.RequiredApprovals {
		addSelector(rule.When)
	}
	for _, rule := range m.ProhibitedOutcomes {
		addSelector(rule.ID)
	}
	return names
}

// fields returns the dotted path of every field in a JSON value, after prefix.
func fields(prefix string, text []byte) (paths []string) {
	var list []json.RawMessage
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &list) == nil {
		for _, member := range list {
			paths = append(paths, fields(prefix, member)...)
		}
	} else if json.Unmarshal(text, &object) == nil {
		for name, value := range object {
			paths = append(append(paths, prefix+name), fields(prefix+name+".", value)...)
		}
	}
	return paths
}

// introducedBy returns the names of a rules version. Each has one form for each group that shares it.
func introducedBy(rules int64) (names [][]string) {
	table := string(must(os.ReadFile(root + "/fsm/internal/schema/versions.txt")))
	for line := range strings.Lines(strings.ReplaceAll(table, "\n  ", " ")) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] != fmt.Sprint(rules) {
			continue
		}
		for _, name := range words[2:] {
			var forms []string
			for group := range strings.SplitSeq(words[1], ",") {
				forms = append(forms, group+" "+name)
			}
			names = append(names, forms)
		}
	}
	return names
}

func TestTheNewestFixturesUseEveryNewName(t *testing.T) {
	wanted := append(introducedBy(fsm.Rules), []string{"record " + string(api.KindTombstone)})
	// The assessor quotes nothing for the rest of a line.
	wanted = slices.DeleteFunc(wanted, func(forms []string) bool { return forms[0] == "assessment commands.rest.hazards.part" })
	eachFixture(t, func(t *testing.T, f fixture) {
		if f.Rules != fsm.Rules {
			return
		}
		_, used := f.replay(f.cluster())
		for i, round := range rounds {
			for _, forms := range wanted {
				if !slices.ContainsFunc(forms, func(name string) bool { return slices.Contains(used[i], name) }) {
					t.Errorf("%s: no record has %s; add it to the scenario", round, strings.Join(forms, " or "))
				}
			}
		}
	})
}
