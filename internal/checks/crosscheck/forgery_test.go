package crosscheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// A forger has every key. It lets the cluster write the honest part of a
// journal, and adds the last records itself.
type forger struct{ *fsmtest.World }

// take removes the journal's last record and returns it.
func (f forger) take() (record object) {
	last := len(f.Journal) - 1
	decoder := json.NewDecoder(bytes.NewReader(f.Journal[last]))
	decoder.UseNumber()
	f.Must(decoder.Decode(&record))
	f.Journal = f.Journal[:last]
	return record
}

// at walks down a dotted path of objects.
func at(o object, path string) object {
	for key := range strings.SplitSeq(path, ".") {
		o = o[key].(object)
	}
	return o
}

func canonical(v any) []byte {
	text := jsontext.Value(must(json.Marshal(v)))
	err := text.Canonicalize()
	return must(text, err)
}

// tenantSeq counts the tenant's records.
func (f forger) tenantSeq() (n int64) {
	for _, record := range f.Journal {
		if bytes.Contains(record, []byte(`"tenant":"dev","tenant_seq"`)) {
			n++
		}
	}
	return n
}

// put appends a record, with its number, digests and signature recomputed.
func (f forger) put(r object) {
	if r["tenant_seq"] = f.tenantSeq() + 1; r["command"] == nil {
		f.Journal = append(f.Journal, canonical(r))
		return
	}
	args := at(r, "command.body.args")
	if r["kind"] == "DECISION" {
		r["action_digest"] = contract.Digest(canonical(args["action"]))
		r["forecast_digest"] = contract.Digest(canonical(r["forecast"]))
		r["authorization_id"] = fmt.Sprint("a", len(f.Journal))
		r["result"] = object{"authorization_id": r["authorization_id"], "forecast_digest": r["forecast_digest"]}
	}
	actor := r["actor"].(string)
	message := append([]byte(contract.DomainCommand+"\n"), canonical(at(r, "command.body"))...)
	at(r, "command")["sig"] = must(node(actor[strings.LastIndex(actor, "/")+1:]).Sign(message))
	f.Journal = append(f.Journal, canonical(r))
}

// edit changes the last record.
func (f forger) edit(change func(r object)) {
	r := f.take()
	change(r)
	f.put(r)
}

// reorder moves the last record in front of the one before it, giving it these further events.
func (f forger) reorder(events ...any) {
	last, before := f.take(), f.take()
	if own, _ := last["events"].([]any); len(events) > 0 {
		last["events"] = append(own, events...)
	}
	f.put(last)
	f.put(before)
}

// setTokens changes the tokens of the last record, an admission.
func (f forger) setTokens(tokens int) {
	f.edit(func(r object) {
		at(r, "command.body.args.action.cost")["tokens"], at(r, "charge")["max_tokens"] = tokens, tokens
	})
}

func (f forger) admit(actor string, tokens int64) string {
	return f.Admit(actor, "m", fsmtest.Spend(tokens)).ID()
}

func (f forger) retarget(resource string) {
	f.edit(func(r object) { at(r, "command.body.args.action")["resource"] = resource })
}

func (f forger) scored() {
	f.Report("agent", "m", f.Exec("agent", "m", "ls").ID(), api.Succeeded, observed("write", "a")).OK()
}

var forgeries = []struct {
	name, reason string
	forge        func(forger)
}{
	{"a spend that just fits", "", func(f forger) { f.admit("agent", 60); f.admit("agent", 1); f.setTokens(40) }},
	{"an overspend", "OVERSPEND", func(f forger) { f.admit("agent", 60); f.admit("agent", 1); f.setTokens(41) }},
	{"an overspend of a delegation", "OVERSPEND", func(f forger) {
		f.Delegate("agent", "m", "child", func(d *api.DelegationCreateArgs) { d.Budget = map[string]int64{"max_tokens": 5} }).OK()
		f.admit("child", 5)
		f.setTokens(6)
	}},
	{"an overspend of the tenant's limit", "OVERSPEND", func(f forger) {
		f.Do("operator", api.OpTenantLimits, api.LimitsArgs{Limits: []api.Limit{{Dimension: "tokens", Amount: 5, WindowMS: 60_000}}}).OK()
		f.admit("agent", 5)
		f.setTokens(6)
	}},
	{"an undercharge", "ACCOUNTING", func(f forger) {
		f.admit("agent", 9)
		f.edit(func(r object) { at(r, "charge")["max_tokens"] = 8 })
	}},
	{"an unapproved widening", "WIDENING", func(f forger) {
		f.Update("m", func(m *contract.Mission) { m.ExpiresAt++ }).OK()
		f.edit(func(r object) { delete(at(r, "command.body.args"), "approval") })
	}},
	{"a widening approved by another human", "WIDENING", func(f forger) {
		draft := f.Draft(fsmtest.Edited(f.View("m").Mission, func(m *contract.Mission) { m.ExpiresAt++ }))
		f.Do("authority", api.OpMissionInstall, f.Signed(draft)).OK()
		draft.Approver, draft.Approval.Approver = "bob", "bob"
		f.edit(func(r object) {
			at(r, "command.body.args")["approval"] = json.RawMessage(cj1.MustMarshal(f.Signed(draft).Approval))
		})
	}},
	{"a rollback", "ROLLBACK", func(f forger) {
		first := f.View("m")
		f.Update("m", func(m *contract.Mission) { m.ExpiresAt-- }).OK()
		f.Install(first.Mission)
		f.edit(func(r object) {
			delete(r, "details")
			r["kind"], r["code"] = "VERSION", "OK"
			r["result"] = object{"seq": 3, "digest": first.Digest, "classification": "EXPANDING", "widened": []string{"expires_at:later"}, "narrowed": []string{}}
		})
	}},
	{"a dispatch after a cancellation", "STATUS", func(f forger) {
		id := f.admit("agent", 1)
		f.Dispatch("agent", "m", id).OK()
		f.Cancel("alice", "m").OK()
		f.reorder(object{"type": "ADMISSION_VOID", "mission_id": "m", "id": id})
	}},
	{"a cancellation without its events", "EVENT", func(f forger) {
		f.Cancel("alice", "m").OK()
		if f.State.RulesVersion() > 1 {
			f.take() // the tombstone
		}
		f.edit(func(r object) { delete(r, "events") })
	}},
	{"a dispatch of a voided admission", "DISPATCH", func(f forger) {
		id := f.admit("agent", 1)
		f.Dispatch("agent", "m", id).OK()
		f.Update("m", func(m *contract.Mission) { m.ExpiresAt-- }).OK()
		f.reorder(object{"type": "ADMISSION_VOID", "mission_id": "m", "id": id})
	}},
	{"a late dispatch", "EVENT", func(f forger) {
		f.Dispatch("agent", "m", f.admit("agent", 1)).OK()
		f.Now += 30_000
		f.edit(func(r object) { r["at"] = f.Now })
	}},
	{"a second dispatch", "DISPATCH", func(f forger) {
		f.Dispatch("agent", "m", f.admit("agent", 1)).OK()
		r := f.take()
		f.put(r)
		at(r, "command.body")["nonce"] = "another-fresh-nonce"
		f.put(r)
	}},
	{"a dispatch of another decision", "BINDING", func(f forger) {
		f.Dispatch("agent", "m", f.admit("agent", 1)).OK()
		f.edit(func(r object) { r["authorization_digest"] = contract.Digest(nil) })
	}},
	{"a wrong verdict", "VERDICT", func(f forger) {
		f.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}}, "sudo ls").Is(api.CodeForecastLimit)
		f.edit(func(r object) {
			delete(r, "details")
			r["code"], r["verdict"], r["gate"] = "OK", "ALLOW", object{"code": "OK", "finding": "OK", "spend_bp": at(r, "gate")["spend_bp"]}
		})
	}},
	{"wrong forecast arithmetic", "FORECAST", func(f forger) {
		f.admit("agent", 1)
		f.edit(func(r object) { at(r, "forecast.consequences.data_loss")["impact_bp"] = 1 })
	}},
	{"a wrong score", "SCORE", func(f forger) {
		f.scored()
		f.edit(func(r object) { at(r, "result.prediction_error")["divergence"] = "NONE" })
	}},
	{"a broken corpus chain", "CORPUS", func(f forger) {
		f.scored()
		f.scored()
		f.edit(func(r object) {
			score := at(r, "result.prediction_error")
			entry := object{"authorization_id": r["authorization_id"], "forecast_digest": r["forecast_digest"], "prev": ""}
			maps.Copy(entry, score)
			delete(entry, "corpus_entry")
			score["corpus_entry"] = contract.Digest(canonical(entry))
		})
	}},
	{"a revoked key", "SIGNER", func(f forger) {
		f.Do("bob", api.OpFactAssert, api.Fact{Name: "green"}).OK()
		f.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "bob"}).OK()
		f.reorder()
	}},
	{"a weak key", "IDENTITY", func(f forger) {
		f.AddIdentity("carol", api.RoleHuman)
		f.edit(func(r object) { at(r, "command.body.args")["key"] = "ed25519:" + strings.Repeat("A", 43) + "=" })
	}},
	{"an agent that asserts a fact", "FORBIDDEN", func(f forger) {
		f.Do("bob", api.OpFactAssert, api.Fact{Name: "green"}).OK()
		f.edit(func(r object) { r["actor"], at(r, "command")["key"] = "agent", fsmtest.Key("agent") })
	}},
	{"a replayed command", "REPLAY", func(f forger) {
		f.Do("bob", api.OpFactAssert, api.Fact{Name: "green"}).OK()
		r := f.take()
		f.put(r)
		f.put(r)
	}},
	{"an action out of scope", "SCOPE", func(f forger) { f.admit("agent", 1); f.retarget("file:/etc/passwd") }},
	{"a prohibited action", "PROHIBITED", func(f forger) { f.admit("agent", 1); f.retarget("file:/app/x/.env") }},
	{"a prohibited action in another case", "PROHIBITED", func(f forger) { f.admit("agent", 1); f.retarget("file:/app/x/.ENV") }},
	{"a prohibited URL in another spelling", "PROHIBITED", func(f forger) {
		f.Update("m", prohibits("resource:net:example.org:443/admin/*", contract.SeverityLow)).OK()
		f.Admit("agent", "m", api.Action{Class: "http", Resource: "net:example.org/x"}).OK()
		f.retarget("net:example.org/%41dmin;x%2Fusers")
	}},
	{"a missed violation of a plain name", "OUTCOME", func(f forger) {
		f.Update("m", prohibits("leak", contract.SeverityLow)).OK()
		f.Report("agent", "m", f.Exec("agent", "m", "ls").ID(), api.Failed, observed("leak")).OK()
		f.edit(func(r object) { delete(at(r, "result"), "violations") })
	}},
	{"an invented violation", "OUTCOME", func(f forger) {
		f.Report("agent", "m", f.Exec("agent", "m", "ls").ID(), api.Failed, observed("read")).OK()
		f.edit(func(r object) { at(r, "result")["violations"] = []string{"resource:file:/**/.env"} })
	}},
	{"a dispatch that reads a quarantined note", "QUARANTINED", func(f forger) {
		read := f.Admit("agent", "m", api.Action{Class: "memory.read", Resource: "memory:team"}).ID()
		write := f.Admit("agent", "m", api.Action{Class: "memory.write", Resource: "memory:team/notes"}).ID()
		f.Dispatch("agent", "m", read).OK()
		f.Dispatch("agent", "m", write).OK()
		f.reorder()
	}},
	{"a dispatch of another class on a quarantined note", "QUARANTINED", func(f forger) {
		f.Update("m", func(m *contract.Mission) {
			m.AllowedActionClasses = slices.Sorted(slices.Values(append(m.AllowedActionClasses, "search")))
		}).OK()
		search := f.Admit("agent", "m", api.Action{Class: "search", Resource: "memory:team"}).ID()
		write := f.Admit("agent", "m", api.Action{Class: "memory.write", Resource: "memory:team/notes"}).ID()
		f.Dispatch("agent", "m", search).OK()
		f.Dispatch("agent", "m", write).OK()
		f.reorder()
	}},
	{"an approval that was dropped under another step", "APPROVAL", func(f forger) {
		f.Install(f.Mission("n", approvals("bob", "class:http")), twoSteps("bob", "alice")...).OK()
		f.Do("bob", api.OpActionApprove, askUnder(f.World, "n", "a")).OK()
		askUnder(f.World, "n", "b")
		f.Do("bob", api.OpActionApprove, askUnder(f.World, "n", "a")).OK()
		f.take()
		f.take()
		f.Ask("agent", api.OpAdmit, underStep("n", "a")).OK()
		f.edit(func(object) {})
	}},
	{"an unapproved action", "APPROVAL", func(f forger) { f.admit("agent", 1); f.setTokens(70) }},
	{"a delegation wider than its maker", "DELEGATION", func(f forger) {
		f.Delegate("agent", "m", "child").OK()
		f.edit(func(r object) { at(r, "command.body.args")["scope"] = []string{"file:/**"} })
	}},
	{"an unknown kind", "UNSUPPORTED", func(f forger) { f.edit(func(r object) { r["kind"] = "\x1b[2J" }) }},
	{"an unknown op", "UNSUPPORTED", func(f forger) { f.edit(func(r object) { at(r, "command.body")["op"] = "new" }) }},
	{"an unknown event", "UNSUPPORTED", func(f forger) { f.edit(func(r object) { r["events"] = []object{{"type": "NEW"}} }) }},
}

func TestForgeriesWithValidKeysFail(t *testing.T) {
	for _, forgery := range forgeries {
		t.Run(forgery.name, func(t *testing.T) {
			underEachRules(t, func(t *testing.T, w *fsmtest.World) { tryForgery(t, w, forgery.reason, forgery.forge) })
		})
	}
}

// tryForgery requires the last record that forge writes to fail for the reason or, if that is "", to verify.
func tryForgery(t *testing.T, w *fsmtest.World, reason string, forge func(forger)) {
	f := forger{fsmtest.New(t)}
	f.Do("auditor", api.OpAuditMark, api.MarkArgs{}).OK()
	end := f.take()
	f.World = w
	f.Install(f.Mission("m", func(m *contract.Mission) { m.Budget[contract.MaxTokens] = 100 },
		approvals("bob", "cost:tokens>=70"), prohibits("resource:file:/**/.env", contract.SeverityLow))).OK()
	forge(f)
	index, seq := int64(len(f.Journal)-1), f.tenantSeq()
	end["at"], at(end, "command.body")["expires_at"] = f.Now, f.Now+60_000
	f.put(end)
	lines := majority(w).export(f.Journal, "dev")
	if reason == "" {
		accept(t, w, lines)
		return
	}
	bad := failure(t, second(check(w, lines)), reason)
	if bad.Index != index || bad.TenantSeq != seq || bad.Line != seq+1 || slices.Contains([]byte(bad.Error()), 0x1b) {
		t.Fatalf("got %q, want record %d named in plain text", &bad, seq)
	}
}

// FuzzForgedRecord certifies whatever replaces one record, so that it reaches the rules.
func FuzzForgedRecord(f *testing.F) {
	w, _ := small(f)
	for i, record := range w.Journal {
		f.Add(uint8(i), record)
	}
	f.Fuzz(func(t *testing.T, place uint8, record []byte) {
		journal := slices.Clone(w.Journal)
		journal[int(place)%len(journal)] = record
		if err := second(check(w, majority(w).export(journal, "dev"))); err != nil {
			failure(t, err, "")
		}
	})
}

// FuzzExport covers the header, the rosters, the proofs and the notes.
func FuzzExport(f *testing.F) {
	w, lines := small(f)
	for _, i := range []int{0, 1, len(lines) - 1} {
		f.Add(uint8(i), lines[i])
	}
	want := accept(f, w, lines)
	f.Fuzz(func(t *testing.T, place uint8, line []byte) {
		edited := slices.Clone(lines)
		edited[int(place)%len(lines)] = line
		if report, err := check(w, edited); err != nil {
			failure(t, err, "")
		} else if fmt.Sprint(report) != fmt.Sprint(want) {
			t.Fatalf("an edit changed the report to %+v", report)
		}
	})
}
