package e2e

// This file is a third party's client. It imports only the standard library, so
// that a change to the wire format cannot hide behind shared code.

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type object = map[string]any

// canonical is CJ1 for ASCII text and integers: encoding/json sorts a map's keys.
func canonical(v any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}

func decode(text []byte) (v object) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		panic(err)
	}
	return v
}

func at(v any, path ...string) any {
	for _, name := range path {
		v = v.(object)[name]
	}
	return v
}

func signedBytes(domain string, body any) []byte {
	return append([]byte(domain+"\n"), canonical(body)...)
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func unbase64(text string) []byte { return must(base64.StdEncoding.DecodeString(text)) }

// A thirdParty has a cluster's folder, and its own keys for a new tenant.
type thirdParty struct {
	t       *testing.T
	profile object
	roster  object
	keys    map[string]ed25519.PrivateKey
}

func newThirdParty(t *testing.T, dir string) *thirdParty {
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	// In OpenSSH's format, the private key ends with the last copy of the public one.
	public := unbase64(strings.Fields(string(read("keys/admin.pub")))[1])
	block, _ := pem.Decode(read("keys/admin"))
	end := bytes.LastIndex(block.Bytes, public[len(public)-32:])
	keys := map[string]ed25519.PrivateKey{"admin": ed25519.NewKeyFromSeed(block.Bytes[end-32 : end])}
	for _, name := range []string{"operator", "authority", "planner", "alice", "agent"} {
		seed := sha256.Sum256([]byte(name))
		keys[name] = ed25519.NewKeyFromSeed(seed[:])
	}
	return &thirdParty{t, decode(read("profile.json")), at(decode(read("trust.json")), "body").(object), keys}
}

func (p *thirdParty) key(name string) string {
	return "ed25519:" + base64.StdEncoding.EncodeToString(p.keys[name].Public().(ed25519.PublicKey))
}

func (p *thirdParty) sign(name, domain string, body object) object {
	return object{"domain": domain, "body": body, "key": p.key(name),
		"sig": base64.StdEncoding.EncodeToString(ed25519.Sign(p.keys[name], signedBytes(domain, body)))}
}

func (p *thirdParty) call(method, path, token string, body []byte) (status int, reply object) {
	eventually(p.t, "the cluster answers", func() bool {
		request := must(http.NewRequest(method, p.profile["endpoints"].([]any)[1].(string)+path, bytes.NewReader(body)))
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := httpClient.Do(request)
		if err != nil {
			p.t.Fatal(err)
		}
		defer response.Body.Close()
		status, reply = response.StatusCode, decode(must(io.ReadAll(response.Body)))
		return status != 503 && status != 504
	})
	return status, reply
}

// send wants a command to end with code, and returns its certified record.
func (p *thirdParty) send(name, op string, args object, input, code string) object {
	p.t.Helper()
	command := p.sign(name, "CAIN42/COMMAND/v1", object{"cluster": p.profile["cluster"], "tenant": "acme", "op": op,
		"nonce": rand.Text(), "expires_at": time.Now().Add(4 * time.Minute).UnixMilli(), "args": args})
	request := object{"command": command}
	if input != "" {
		request["input"] = input
	}
	status, reply := p.call("POST", "/fabric/commands", "", must(json.MarshalIndent(request, "", "  ")))
	if reply["code"] == "REPLAY" {
		reply = reply["original"].(object)
	} else if want := map[bool]int{true: 200, false: 403}[code == "OK"]; status != want {
		p.t.Fatalf("%s: HTTP %d: %v", op, status, reply)
	}
	if reply["code"] != code || reply["ok"] != (code == "OK") {
		p.t.Fatalf("%s: %v", op, reply)
	}
	record := p.checkReceipt(reply["receipt"].(object))
	if !bytes.Equal(canonical(record["command"]), canonical(command)) || !bytes.Equal(canonical(record["result"]), canonical(reply["result"])) {
		p.t.Fatalf("%s: the record %v is not of this command and reply", op, record)
	}
	return record
}

// checkReceipt follows C2SP's tlog-proof, tlog-checkpoint and signed-note.
func (p *thirdParty) checkReceipt(receipt object) object {
	p.t.Helper()
	parts := strings.Split(receipt["proof"].(string), "\n\n")
	proof, checkpoint := strings.Split(parts[0], "\n"), strings.Split(parts[1], "\n")
	index, record := must(receipt["index"].(json.Number).Int64()), []byte(receipt["record"].(string))
	if proof[0] != "c2sp.org/tlog-proof@v1" || proof[1] != fmt.Sprint("index ", index) ||
		checkpoint[0] != fmt.Sprint("cain/", p.profile["cluster"]) || receipt["roster"] != p.roster["seq"] {
		p.t.Fatalf("the receipt's heading is wrong: %v", receipt)
	}
	if !bytes.Equal(merkleRoot(record, index, must(json.Number(checkpoint[1]).Int64()), proof[2:]), unbase64(checkpoint[2])) {
		p.t.Fatalf("the proof does not lead to the checkpoint's root: %v", receipt)
	}
	nodes, signers := p.roster["nodes"].([]any), 0
	for _, node := range nodes {
		id, key := at(node, "id").(string), unbase64(strings.TrimPrefix(at(node, "key").(string), "ed25519:"))
		keyID := sha256.Sum256(slices.Concat([]byte(id+"\n\x01"), key))
		if slices.ContainsFunc(strings.Split(parts[2], "\n"), func(line string) bool {
			encoded, ok := strings.CutPrefix(line, "— "+id+" ")
			return ok && bytes.HasPrefix(unbase64(encoded), keyID[:4]) && ed25519.Verify(key, []byte(parts[1]+"\n"), unbase64(encoded)[4:])
		}) {
			signers++
		}
	}
	if 2*signers <= len(nodes) || !bytes.Equal(canonical(decode(record)), record) {
		p.t.Fatalf("only %d nodes signed, or the record is not canonical: %v", signers, receipt)
	}
	return decode(record)
}

// merkleRoot is the inclusion check of RFC 9162, section 2.1.3.2.
func merkleRoot(record []byte, index, size int64, proof []string) []byte {
	hash, last := sha256.Sum256(append([]byte{0}, record...)), size-1
	for _, line := range proof {
		if index%2 == 1 || index == last {
			hash = sha256.Sum256(slices.Concat([]byte{1}, unbase64(line), hash[:]))
			for index%2 == 0 && index != 0 {
				index, last = index/2, last/2
			}
		} else {
			hash = sha256.Sum256(slices.Concat([]byte{1}, hash[:], unbase64(line)))
		}
		index, last = index/2, last/2
	}
	if last != 0 {
		return nil
	}
	return hash[:]
}

const thirdPartyMission = `{"mission_id": "tidy", "tenant": "acme", "principal": "alice",
 "objective": "Tidy <src> & docs", "success_criteria": ["tidy"],
 "prohibited_outcomes": [{"id": "effect:privilege", "severity": "CRITICAL"}],
 "resource_scope": ["file:/srv/app/**"], "data_classifications": [], "participating_agents": ["agent"],
 "allowed_action_classes": ["exec"], "required_approvals": [],
 "budget": {"max_actions": 5, "max_cost_micros": 0, "max_tokens": 100, "max_runtime_ms": 60000,
   "max_network_calls": 0, "max_bytes_written": 0, "max_bytes_egress": 0, "max_irreversible_actions": 0,
   "max_failures": 1, "max_concurrency": 2, "max_delegations": 0, "max_delegation_depth": 0},
 "required_evidence": [], "environmental_assumptions": [], "dependencies": [], "cancellation_conditions": [],
 "failure_policy": "CONTINUE", "policy_versions": ["*"], "expires_at": 4000000000000}`

func (p *thirdParty) installMission() (missionDigest string) {
	p.send("admin", "tenant.create", object{"operator": object{"name": "operator", "key": p.key("operator")}}, "", "OK")
	for name, role := range map[string]string{"authority": "authority", "planner": "planner", "alice": "human", "agent": "agent"} {
		p.send("operator", "identity.add", object{"name": name, "key": p.key(name), "roles": []string{role}}, "", "OK")
	}
	const domain = "CAIN42/MISSION-CONTROL/MISSION-SPEC/v1"
	mission := decode([]byte(thirdPartyMission))
	missionDigest = digest(signedBytes(domain, mission))
	widened := []string{fmt.Sprint("mission:created:", p.profile["cluster"])}
	record := p.send("authority", "mission.install", object{"mission_id": "tidy",
		"mission": p.sign("authority", domain, mission),
		"succession": p.sign("authority", "CAIN42/EVOLUTION16/MISSION-SUCCESSION/v1",
			object{"mission_id": "tidy", "seq": 1, "prev_digest": "", "new_digest": missionDigest, "at": time.Now().UnixMilli()}),
		"approval": p.sign("alice", "CAIN42/EVOLUTION16/MISSION-SUCCESSION-APPROVAL/v1",
			object{"approver": "alice", "mission_id": "tidy", "seq": 1, "prev_digest": "", "new_digest": missionDigest, "widened": widened}),
		"plan": p.sign("planner", "CAIN42/MISSION-CONTROL/MISSION-PLAN/v1", object{"mission_id": "tidy", "mission_digest": missionDigest,
			"version": 1, "steps": []object{{"id": "look", "class": "exec", "max_uses": 5}}}),
	}, "", "OK")
	p.want(record["result"], object{"seq": 1, "digest": missionDigest, "classification": "EXPANDING", "widened": widened, "narrowed": []string{}})
	return missionDigest
}

// want checks the given members of an object.
func (p *thirdParty) want(got any, members object) {
	p.t.Helper()
	for name, want := range members {
		if !bytes.Equal(canonical(at(got, name)), canonical(want)) {
			p.t.Errorf("%s = %v, want %v", name, at(got, name), want)
		}
	}
}

func TestAThirdPartyClientInstallsAMissionAndChecksReceipts(t *testing.T) {
	t.Parallel()
	p := newThirdParty(t, startCluster(t).Dir)
	missionDigest := p.installMission()
	invoke := func(line, code string) object {
		return p.send("agent", "invoke", object{"mission_id": "tidy", "challenge": "c1", "action": object{"class": "exec",
			"resource": "file:/srv/app", "input_digest": digest([]byte(line)), "cost": object{"tokens": 30}}}, line, code)
	}
	intent := invoke("ls docs", "OK")
	p.want(intent, object{"kind": "TX_INTENT", "tenant": "acme", "mission_digest": missionDigest, "challenge": "c1"})
	p.want(invoke("sudo ls docs", "PROHIBITED_OUTCOME"), object{"kind": "DECISION", "verdict": "DENY"})
	p.send("agent", "outcome", object{"mission_id": "tidy", "authorization_id": at(intent, "result", "authorization_id"), "status": "SUCCEEDED"}, "", "OK")

	token := p.sign("agent", "CAIN42/READ-TOKEN/v1", object{"cluster": p.profile["cluster"], "tenant": "acme", "expires_at": time.Now().Add(time.Hour).UnixMilli()})
	_, reply := p.call("GET", "/fabric/missions/tidy", base64.RawURLEncoding.EncodeToString(canonical(token)), nil)
	p.want(reply["result"], object{"status": "ACTIVE", "seq": 1, "digest": missionDigest, "mission": decode([]byte(thirdPartyMission))})
	p.want(at(reply, "result", "budget"), object{"max_tokens": object{"limit": 100, "used": 30, "held": 0}})

	cancellation := p.sign("alice", "CAIN42/MISSION-CONTROL/PLAN-AMENDMENT-APPROVAL/v1/CANCEL", object{"approver": "alice", "cancel": "acme/tidy", "reason": "done"})
	p.want(p.send("alice", "mission.cancel", object{"cancellation": cancellation}, "", "OK")["result"], object{"in_flight": []string{}})
	invoke("ls docs", "MISSION_CANCELLED")
}
