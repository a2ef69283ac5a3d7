// Package fsmtest drives a state machine without a cluster, for tests: it
// signs commands, stands in for the leader, and keeps the log and the journal.
package fsmtest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// The world's cluster, and the time at which it starts: the top of an hour.
const (
	Cluster = "test"
	Start   = int64(1_800_000_000_000)
)

// T is what the world needs of a *testing.T or a *rapid.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A World is a state machine with the tenant "dev" and these identities:
// operator, authority, planner, executor, auditor, the humans alice and bob,
// and the agents agent and agent2.
type World struct {
	T
	State    *fsm.State
	Tenant   string
	Now      int64
	ModelSet string
	Log      []fsm.Item
	Journal  [][]byte
	Records  []*api.Record
	details  map[int64]fsm.Details // by index, erased or not
	// Roster is the first roster: the admin "admin", and the nodes n1, n2 and n3.
	Roster   contract.Signed
	nonce    int
	reassess func(*forecast.Assessment)
}

// Signer returns the key that a name always has.
func Signer(name string) contract.Signer {
	seed := sha256.Sum256([]byte(name))
	return contract.NewSigner(ed25519.NewKeyFromSeed(seed[:]))
}

// Key returns the public half of Signer(name).
func Key(name string) contract.Key { return Signer(name).Key() }

// New returns a fresh world, under the newest rules.
func New(t T) *World { return NewUnder(t, fsm.Rules) }

// NewUnder returns a fresh world, under a rules version.
func NewUnder(t T, rules int64) *World {
	w := &World{T: t, State: fsm.New(), Now: Start, ModelSet: assess.Digest()}
	w.Roster = w.firstRoster(Cluster)
	w.Apply(fsm.Item{At: w.Now, Genesis: &w.Roster, Rules: rules})
	w.AddTenant("dev")
	return w
}

func (w *World) firstRoster(cluster string) contract.Signed {
	roster := quorum.Roster{Cluster: cluster, Seq: 1, Admins: []contract.Key{Key("admin")}}
	for _, id := range []string{"n1", "n2", "n3"} {
		roster.Nodes = append(roster.Nodes, quorum.Node{ID: id, Key: Key(id)})
	}
	return w.Sign("admin", contract.DomainRoster, roster)
}

// ClusterID returns Cluster, or the id that the latest restore gave.
func (w *World) ClusterID() string {
	if trust := w.State.Trust(); trust != nil {
		return trust.Cluster()
	}
	return Cluster
}

// Refound restores a backup of the present state as a new cluster, with a new Roster.
// That is no log entry, so Log no longer replays to Journal.
func (w *World) Refound() {
	from := api.Origin{Cluster: w.ClusterID(), Size: w.State.JournalSize(), Certified: true}
	state, err := fsm.Restore(w.State.Snapshot())
	w.Must(err)
	w.State, w.Roster = state, w.firstRoster(fmt.Sprint("restored", from.Size))
	applied, err := state.Refound(w.Roster, from, w.Now)
	w.Must(err)
	w.Journal, w.Records = append(w.Journal, applied.Bytes...), append(w.Records, applied.Records...)
}

// AddTenant creates a tenant with the usual identities, and switches to it.
func (w *World) AddTenant(name string) {
	w.Tenant = name
	w.Do("admin", api.OpTenantCreate, api.TenantCreateArgs{Operator: api.NamedKey{Name: "operator", Key: Key("operator")}}).OK()
	for _, name := range []string{"authority", "planner", "executor", "auditor", "agent"} {
		w.AddIdentity(name, api.Role(name))
	}
	w.AddIdentity("agent2", api.RoleAgent)
	w.AddIdentity("alice", api.RoleHuman)
	w.AddIdentity("bob", api.RoleHuman)
}

// Upgrade raises the rules version to the newest.
func (w *World) Upgrade() Answer {
	tenant := w.Tenant
	defer func() { w.Tenant = tenant }()
	w.Tenant = ""
	return w.Do("admin", api.OpClusterUpgrade, api.UpgradeArgs{Rules: fsm.Rules})
}

// AddIdentity registers name under Key(name).
func (w *World) AddIdentity(name string, roles ...api.Role) {
	w.Helper()
	w.Do("operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: name, Key: Key(name), Roles: roles}).OK()
}

// Must fails the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v", err)
	}
}

// Sign signs a record with Signer(name).
func (w *World) Sign(name, domain string, body any) contract.Signed {
	signed, err := contract.Sign(Signer(name), domain, body)
	w.Must(err)
	return signed
}

// Command signs a command with a fresh nonce.
func (w *World) Command(name string, op api.Op, args any) contract.Signed {
	w.nonce++
	return w.Sign(name, contract.DomainCommand, api.Command{Cluster: w.ClusterID(), Tenant: w.Tenant, Op: op,
		Nonce: fmt.Sprintf("nonce-%016d", w.nonce), ExpiresAt: w.Now + 60_000, Args: cj1.MustMarshal(args)})
}

// Apply applies one item as an entry of its own.
func (w *World) Apply(item fsm.Item) fsm.Result {
	applied, err := w.State.Apply([]fsm.Item{item})
	w.Must(err)
	w.Log = append(w.Log, item)
	w.Journal, w.Records = append(w.Journal, applied.Bytes...), append(w.Records, applied.Records...)
	for _, d := range applied.Details {
		if w.details == nil {
			w.details = map[int64]fsm.Details{}
		}
		w.details[d.Index] = d
	}
	return applied.Results[0]
}

// Details returns what is beside the record at index, or "" if that is nothing or is erased.
func (w *World) Details(index int64) string {
	if d := w.details[index]; w.State.Erasures().Covering(d.DetailsRef) == 0 {
		return string(d.Text)
	}
	return ""
}

// Wait advances log time.
func (w *World) Wait(ms int64) {
	w.Now += ms
	w.Apply(fsm.Item{At: w.Now})
}

// Send applies a signed command, with its input if it has one. Under an older rules version it
// screens the command as a leader does, so that nothing too new gets into the log.
func (w *World) Send(signed contract.Signed, input *string) Answer {
	command, refusal := fsm.ParseCommand(signed)
	if refusal != nil {
		return Answer{Reply: *refusal, w: w}
	}
	fsm.Authenticate([]*fsm.Command{command})
	if refusal := w.State.Screen(command, w.Now).Refusal; refusal != nil && w.State.RulesVersion() < fsm.Rules {
		return Answer{Reply: *refusal, w: w}
	}
	item := fsm.Item{At: w.Now, Command: command, ModelSet: w.ModelSet}
	if action := command.Action(); action != nil {
		item.Assessment = new(assess.Assess(assess.Request{Class: action.Class, Resource: action.Resource, Input: input, Summaries: true, Paths: item.Command.Paths(),
			Commands: w.State.CommandRules(command)}))
	}
	if w.State.NeedsSalt(command) {
		item.Salt = signed.Sig[:26] // so that a seed gives the same records
	}
	if item.Assessment != nil && w.reassess != nil {
		w.reassess(item.Assessment)
	}
	if rules := w.State.RulesVersion(); item.Assessment != nil && rules < fsm.Rules {
		items := []fsm.Item{item}
		items[0].Rules = rules
		fsm.EncodeEntry(items) // which drops the assessment's newer fields
		item = items[0]
	}
	result := w.Apply(item)
	if result.Refusal != nil {
		return Answer{Reply: *result.Refusal, w: w}
	}
	answer := Answer{Record: w.Records[result.Index], Reply: w.Records[result.Index].Reply(), w: w}
	if result.Replay {
		answer.Reply = api.Reply{Code: api.CodeReplay, Original: new(answer.Reply)}
	}
	return answer
}

// Do signs and applies a command.
func (w *World) Do(name string, op api.Op, args any) Answer {
	return w.Send(w.Command(name, op, args), nil)
}

// Read answers a query from name.
func (w *World) Read(name string, q api.Query) Answer {
	answer, _ := w.State.Query(w.Tenant, Key(name), q, w.Now)
	return Answer{Reply: answer(func(index int64) ([]byte, error) { return w.Journal[index], nil }), w: w}
}

// An Answer is a reply, with its record if it was journaled.
type Answer struct {
	api.Reply
	Record *api.Record
	w      *World
}

// Is fails the test unless the answer has the code.
func (a Answer) Is(code api.Code) Answer {
	a.w.Helper()
	if a.Code != code {
		a.w.Fatalf("got %s (%s), want %s", a.Code, a.Message, code)
	}
	return a
}

// OK fails the test unless the answer is a success.
func (a Answer) OK() Answer {
	a.w.Helper()
	return a.Is(api.CodeOK)
}

// ID returns the authorization id of a successful admission.
func (a Answer) ID() string {
	a.w.Helper()
	return Result[api.AdmitResult](a.OK()).AuthorizationID
}

// Result decodes an answer's result.
func Result[R any](a Answer) R {
	a.w.Helper()
	var result R
	a.w.Must(cj1.Unmarshal(a.Result, &result))
	return result
}
