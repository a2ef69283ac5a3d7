package fsm_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parsed(signed contract.Signed) *fsm.Command {
	command, _ := fsm.ParseCommand(signed)
	fsm.Authenticate([]*fsm.Command{command})
	return command
}

// The release with rules 1 wrote this log, and these digests. Besides random commands, it has
// everything that later rules correct, and refused contracts with fields and selectors that they add.
func TestALogOfRules1GivesTheSameBytesForEver(t *testing.T) {
	const (
		records  = "dc733671b60b7d6cb9d528fb515b6cd24e94ac81f475a652c984e0c65aa175fa"
		snapshot = "4e5f69ae704fe24d192bb480c829e5dcdbe27848f2adcfbbbeb6a742b2159f51"
	)
	entry := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/rules-1.entry.gz")))))))
	state := fsm.New()
	applied := must(state.Apply(must(fsm.DecodeEntry(entry))))
	equal(t, fmt.Sprintf("%x", sha256.Sum256(bytes.Join(applied.Bytes, []byte("\n")))), records)
	equal(t, fmt.Sprintf("%x", sha256.Sum256(state.Snapshot())), snapshot)
}

// pretendNewer moves names of rules 1 to rules 2, as if they had just been added to the code.
func pretendNewer(t *testing.T, line string) {
	real, table := schema.Table, schema.Parse(schema.Source+"2 "+line)
	schema.Table = func() schema.Subjects { return table }
	t.Cleanup(func() { schema.Table = real })
}

func TestANewerNameIsKeptOutOfTheLogAndIsUnknownInReplay(t *testing.T) {
	for line, want := range map[string]struct {
		code    api.Code
		details api.Details
	}{
		"contract dependencies":            {api.CodeMissionInvalid, api.Details{Field: "dependencies", Cause: "UNKNOWN_FIELD"}},
		"contract required_approvals.when": {api.CodeMissionInvalid, api.Details{Field: "required_approvals", Cause: "WRONG_FORM"}},
		"selector cost":                    {api.CodeMissionInvalid, api.Details{Field: "required_approvals", Value: "cost:tokens>=5", Cause: "BAD_SELECTOR"}},
		"plan steps.max_uses":              {api.CodePlanInvalid, api.Details{Field: "plan", Cause: "WRONG_FORM"}},
		"succession at":                    {code: api.CodeSuccessionInvalid},
	} {
		t.Run(line, func(t *testing.T) {
			w := fsmtest.NewUnder(t, 1)
			pretendNewer(t, line)
			args := w.Signed(w.Draft(w.Mission("m", needs("bob", "cost:tokens>=5"))))
			refused := w.Do("authority", api.OpMissionInstall, args).Is(api.CodeUpgradeRequired)
			if !strings.Contains(refused.Message, strings.Fields(line)[1]) || !strings.Contains(refused.Message, "cainctl cluster upgrade") {
				t.Error(refused.Message)
			}
			// An older leader let it into the log.
			record := w.Records[w.Apply(fsm.Item{At: w.Now, Command: parsed(w.Command("authority", api.OpMissionInstall, args))}).Index]
			if equal(t, record.Code, want.code); record.Details != nil {
				equal(t, *record.Details, want.details)
			}
			w.Upgrade().OK()
			w.Do("authority", api.OpMissionInstall, args).OK()
		})
	}
}

func TestCommandsOfRules2AreRefusedBeforeTheLog(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m", needs("bob", "*"))).OK()
	request := requestOf(w.Admit("agent", "m", spend(1)))
	request.OpenedSeq = 1
	draft := w.Draft(w.Mission("other"))
	draft.Approval.EffectsDigest = new(policy).EffectsDigest()
	for _, signed := range []contract.Signed{
		w.Command("alice", api.OpEffectsAccept, api.EffectsAcceptArgs{MissionID: "m", EffectsDigest: draft.Approval.EffectsDigest}),
		w.Command("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m", Head: w.View("m").Digest}),
		w.Command("alice", api.OpMissionResume, map[string]any{"mission_id": "m", "head": ""}),
		w.Command("bob", api.OpActionApprove, request),
		w.Command("agent", api.OpActionCharge, api.ChargeArgs{MissionID: "m", AuthorizationID: "a0", Cost: contract.Cost{"bytes_egress": 1}}),
		w.Command("authority", api.OpMissionInstall, w.Signed(draft)),
		resigned(w, "admin", w.Command("admin", api.OpClusterUpgrade, api.UpgradeArgs{Rules: 1}), func(c *api.Command) { c.Tenant = "" }),
	} {
		if refusal := w.State.Screen(parsed(signed), w.Now).Refusal; refusal == nil || refusal.Code != api.CodeUpgradeRequired {
			t.Errorf("%s: got %v", signed.Body, refusal)
		}
	}
}

func TestAnEntryHasOnlyTheAssessmentFieldsOfItsRules(t *testing.T) {
	w := start(t)
	pretendNewer(t, "assessment irreversible targets.ending")
	whole := forecast.Assessment{Effects: []string{"write"}, Irreversible: true, Targets: []forecast.Target{{Pattern: "file:/app/**", Access: "write", Ending: ".go"}}}
	trimmed := forecast.Assessment{Effects: []string{"write"}, Targets: []forecast.Target{{Pattern: "file:/app/**", Access: "write"}}}
	command := parsed(w.Command("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}}))
	for rules, want := range map[int64]forecast.Assessment{1: trimmed, 2: whole} {
		items := []fsm.Item{{At: w.Now, Command: command, Assessment: &whole, Rules: rules}}
		decoded := must(fsm.DecodeEntry(fsm.EncodeEntry(items)))
		equal(t, []forecast.Assessment{*items[0].Assessment, *decoded[0].Assessment}, []forecast.Assessment{want, want})
	}
	// The version rose while it waited in the leader's queue.
	equal(t, w.Apply(fsm.Item{At: w.Now, Command: command, Assessment: &trimmed, Rules: 1}).Refusal.Code, api.CodeUnavailable)
	equal(t, w.Records[w.Apply(fsm.Item{At: w.Now, Command: command, Assessment: &whole, Rules: 2}).Index].Code, api.CodeOK)
}

func TestTheRaiseIsJournaledInEveryTenantAndEndsWhatWasNotUsed(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.AddTenant("other")
	declare(w, "delete")
	w.Install(w.Mission("m", needs("bob", "cost:tokens>=5"), prohibit("effect:delete", contract.SeverityLow))).OK()
	w.Install(w.Mission("gone")).OK()
	w.Cancel("alice", "gone").OK()
	admitted, running := w.Admit("agent", "m", spend(1)).ID(), w.Invoke("agent", "m", spend(1)).ID()
	w.Do("bob", api.OpActionApprove, requestOf(w.Admit("agent", "m", spend(5)))).OK()
	w.Do("bob", api.OpActionReject, requestOf(w.Admit("agent", "m", spend(6)))).OK()
	w.Tenant = ""
	w.Do("operator", api.OpClusterUpgrade, api.UpgradeArgs{Rules: 2}).Is(api.CodeUnknownKey)
	w.Tenant = "other"

	before := len(w.Records)
	equal(t, fsmtest.Result[api.UpgradeResult](w.Upgrade().OK()).Rules, fsm.Rules)
	w.Upgrade().OK() // changes nothing
	var got []string
	for _, r := range w.Records[before:] {
		got = append(got, string(r.Kind)+" "+r.Tenant)
	}
	equal(t, got, []string{"RULES ", "RULES dev", "RULES other", "TOMBSTONE other", "RULES "})
	equal(t, fsmtest.Result[api.TenantView](w.Read("agent", api.Query{Route: api.RouteTenant})).Rules, fsm.Rules)

	w.Dispatch("agent", "m", admitted).Is(api.CodeAdmissionVoid)
	w.Report("agent", "m", running, api.Succeeded).OK()
	w.Admit("agent", "m", spend(5)).Is(api.CodeApprovalRequired)
	w.Admit("agent", "m", spend(6)).Is(api.CodeApprovalRejected)
	declare(w, "read")
	w.Admit("agent", "m", refund).Is(api.CodeProhibitedOutcome)
}

// A faulty leader could write such entries.
func TestAReplicaValidatesEachCommandAgain(t *testing.T) {
	w := start(t)
	for _, c := range []struct {
		op       api.Op
		args     any
		old, bad string
	}{
		{api.OpMissionSuspend, api.MissionArgs{MissionID: "m"}, `"mission_id":"m"`, `"mission_id":"M"`},
		{api.OpOutcome, api.OutcomeArgs{MissionID: "m", AuthorizationID: w.Invoke("agent", "m", spend(1)).ID(), Status: api.Succeeded,
			Cost: contract.Cost{"tokens": 100}}, `"tokens":100`, `"tokens":-10`},
	} {
		entry := fsm.EncodeEntry([]fsm.Item{{At: w.Now, Command: parsed(w.Command("alice", c.op, c.args))}})
		must(fsm.DecodeEntry(entry))
		if _, err := fsm.DecodeEntry(bytes.Replace(entry, []byte(c.old), []byte(c.bad), 1)); err == nil {
			t.Errorf("an entry with %s was accepted", c.bad)
		}
	}
}

func TestUseAboveALimitIsAnOverdraftFromTheRaiseOn(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m", limit(contract.MaxTokens, 100))).OK()
	w.Install(w.Mission("spent", limit(contract.MaxTokens, 100))).OK()
	w.Report("agent", "m", w.Invoke("agent", "m", free).ID(), api.Succeeded, costing(101)).OK()
	w.Report("agent", "spent", w.Invoke("agent", "spent", free).ID(), api.Succeeded, costing(100)).OK()
	w.Upgrade().OK()
	w.Invoke("agent", "m", free).Is(api.CodeBudgetExhausted)
	w.Invoke("agent", "spent", free).OK()
}

// An older program does not know the op, so only the item's version can tell it to ask for an upgrade.
func TestTheEntryOfARaiseHasTheNewVersion(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Upgrade().OK()
	items, err := fsm.DecodeEntry(fsm.EncodeEntry(w.Log[len(w.Log)-1:]))
	if err != nil || items[0].Rules != fsm.Rules {
		t.Fatalf("got %+v, %v", items, err)
	}
}
