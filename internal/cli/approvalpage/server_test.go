package approvalpage

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/webui"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

const publicOrigin = "https://approvals.example.com"

// A phone makes the page's calls, as they arrive through a proxy.
type phone struct {
	*fixture
	passkey authenticator.Authenticator
	session string
}

func (f *fixture) enrol(name string, private crypto.Signer) *phone {
	p := &phone{fixture: f, passkey: authenticator.New(f.links[name], f.origin)}
	if private != nil {
		p.passkey.Private = private
	}
	if err := p.passkey.Enrol(f.t.Context(), f.page, f.links[name]); err != nil {
		f.t.Fatal(err)
	}
	return p
}

func (p *phone) send(method, path string, body []byte, change func(*http.Request)) (status int, header http.Header, text []byte) {
	request := must(http.NewRequestWithContext(p.t.Context(), method, p.address+path, bytes.NewReader(body)))
	request.Host = "approvals.example.com"
	request.Header = http.Header{"Origin": {p.origin}, "Content-Type": {"application/json"}, sessionHeader: {p.session}}
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header, must(io.ReadAll(response.Body))
}

func call[T any](p *phone, path string, args any, want api.Code) (result T) {
	p.t.Helper()
	_, _, text := p.send(http.MethodPost, "/api/"+path, must(json.Marshal(args)), nil)
	refusal := struct{ Code api.Code }{api.CodeOK}
	if json.Unmarshal(text, &refusal) != nil || refusal.Code != want || json.Unmarshal(text, &result) != nil {
		p.t.Fatalf("%s: got %s, want %s", path, text, want)
	}
	return result
}

func assertion(passkey authenticator.Authenticator, challenge []byte) map[string]any {
	data, clientData, signature := passkey.Assert(challenge)
	return map[string]any{"id": passkey.CredentialID(), "rawId": passkey.CredentialID(), "type": "public-key",
		"response": map[string]protocol.URLEncodedBase64{"authenticatorData": data, "clientDataJSON": clientData, "signature": signature}}
}

func (p *phone) challenge() []byte {
	return call[protocol.PublicKeyCredentialRequestOptions](p, "signin/begin", nil, api.CodeOK).Challenge
}

func (p *phone) signIn() *phone {
	p.t.Helper()
	p.session = call[struct{ Session string }](p, "signin/finish", assertion(p.passkey, p.challenge()), api.CodeOK).Session
	return p
}

func (p *phone) approve(id string) {
	p.t.Helper()
	shown := call[detail](p, "request", reference{ID: id}, api.CodeOK)
	built := call[struct {
		Command string
		Options protocol.PublicKeyCredentialRequestOptions
	}](p, "answer", answer{reference: shown.reference, Approve: true, OpenedSeq: shown.OpenedSeq}, api.CodeOK)
	call[any](p, "relay", map[string]any{"command": built.Command, "credential": assertion(p.passkey, built.Options.Challenge)}, api.CodeOK)
}

func TestPeopleSeeAndAnswerOnlyTheirOwnRequests(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicOrigin)
	_, edKey, _ := ed25519.GenerateKey(nil)
	maria, omar := f.enrol("maria", edKey).signIn(), f.enrol("omar", must(rsa.GenerateKey(rand.Reader, 2048))).signIn()
	payout := action{"payout", "7", 900, "pay"}
	id, alices := f.ask(payout), f.ask(action{"deploy", "7", 0, "deploy"})

	if l := call[listing](maria, "requests", nil, api.CodeOK); l.Total != 1 || l.Items[0].Micros != 900e6 {
		t.Errorf("maria sees %+v", l)
	}
	call[any](maria, "request", reference{ID: alices}, api.CodeRequestNotFound)
	call[any](maria, "answer", answer{reference: reference{ID: alices}}, api.CodeRequestNotFound)
	call[any](maria, "answer", answer{reference: reference{ID: id}, Approve: true, OpenedSeq: 1}, api.CodeRequestNotFound)
	call[any](maria, "answer", answer{reference: reference{ID: id}, Reason: strings.Repeat("x", 2000)}, api.CodeMalformed)
	call[any](maria, "relay", map[string]any{"command": "{}", "credential": assertion(omar.passkey, nil)}, api.CodeForbidden)

	maria.approve(id)
	f.wantVerdict(payout, api.CodeApprovalRequired)
	if d := call[detail](maria, "request", reference{ID: id}, api.CodeOK); d.MayApprove || !strings.Contains(d.State.Text, "waits for omar") {
		t.Errorf("after her approval maria sees %+v", d)
	}
	if l := call[listing](maria, "requests", nil, api.CodeOK); l.Total != 0 {
		t.Errorf("after her approval maria's list is %+v", l)
	}
	omar.approve(id)
	f.wantVerdict(payout, api.CodeOK)

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, secret := range []string{maria.session, path.Base(f.links["maria"])} {
		if log := strings.Join(f.logged, "\n"); strings.Contains(log, secret) || !strings.Contains(log, "maria signed in") {
			t.Errorf("the log is %q", log)
		}
	}
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicOrigin)
	maria := f.enrol("maria", nil)
	for _, path := range []string{"requests", "request", "answer", "confirm", "relay"} {
		call[any](maria, path, nil, codeSignedOut)
	}
	for _, spoil := range []func(*authenticator.Authenticator){
		func(a *authenticator.Authenticator) { a.Flags = authenticator.UserPresent },
		func(a *authenticator.Authenticator) { a.Origin = "https://other.example.com" },
		func(a *authenticator.Authenticator) { a.RPID = "example.com" },
		func(a *authenticator.Authenticator) { a.Extra = `,"crossOrigin":true` },
		func(a *authenticator.Authenticator) { *a = authenticator.New("a stranger", f.origin) },
	} {
		spoiled := maria.passkey
		spoil(&spoiled)
		response := assertion(spoiled, maria.challenge())
		response["id"], response["rawId"] = maria.passkey.CredentialID(), maria.passkey.CredentialID()
		call[any](maria, "signin/finish", response, api.CodeForbidden)
	}
	call[any](maria, "signin/finish", assertion(maria.passkey, make([]byte, 56)), api.CodeForbidden)
	once := assertion(maria.passkey, maria.challenge())
	call[any](maria, "signin/finish", once, api.CodeOK)
	call[any](maria, "signin/finish", once, api.CodeForbidden)

	call[any](maria.signIn(), "signout", nil, api.CodeOK)
	call[any](maria, "requests", nil, codeSignedOut)

	f.invite("maria")
	pending := f.enrol("maria", nil)
	call[any](pending, "signin/finish", assertion(pending.passkey, pending.challenge()), api.CodeForbidden)

	call[any](maria.signIn(), "requests", nil, api.CodeOK)
	must(f.operator.RemovePasskey(t.Context(), api.PasskeyArgs{Name: "maria", Key: maria.passkey.Key()}))
	call[any](maria, "requests", nil, codeSignedOut)
}

func TestGuards(t *testing.T) {
	t.Parallel()
	p := &phone{fixture: newFixture(t, publicOrigin)}
	for name, c := range map[string]struct {
		change func(*http.Request)
		body   string
		want   int
	}{
		"the page":            {nil, "{}", 200},
		"a proxy's own Host":  {func(r *http.Request) { r.Host = "127.0.0.1:7490" }, "{}", 200},
		"another Host":        {func(r *http.Request) { r.Host = "other.example.com" }, "{}", 403},
		"another Origin":      {func(r *http.Request) { r.Header.Set("Origin", publicOrigin+":8443") }, "{}", 403},
		"no Origin":           {func(r *http.Request) { r.Header.Del("Origin") }, "{}", 403},
		"a form":              {func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") }, "{}", 403},
		"a body past the cap": {nil, strings.Repeat(" ", maxBodyBytes) + "{}", 400},
	} {
		status, header, text := p.send(http.MethodPost, "/api/signin/begin", []byte(c.body), c.change)
		if status != c.want || header.Get("Content-Security-Policy") != webui.ContentPolicy {
			t.Errorf("%s: %d %s, with %v", name, status, text, header)
		}
	}
	_, stranger := newKey()
	call[any](p, "enrol/begin", link{stranger.Key()}, codeLinkUsed)
	signed := must(contract.Sign(stranger, contract.DomainCommand, map[string]string{}))
	call[any](p, "enrol/finish", enrolment{link{signed.Key}, string(signed.Body), signed.Sig}, codeLinkUsed)
	call[any](p, "enrol/finish", enrolment{link{signed.Key}, `{"a":1}`, signed.Sig}, api.CodeBadSignature)
}

func TestARequestThatDoesNotMatchItsIDCannotBeApproved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicOrigin)
	r := must(f.page.Request(t.Context(), "refunds", f.ask(action{"refund", "7", 900, "refund"}), 0))
	if d := detailOf(&r, "maria", f.page.Cluster()); !d.MayApprove {
		t.Errorf("as it is: %+v", d)
	}
	r.Action.Cost["cost_micros"] = 9e6
	if d := detailOf(&r, "maria", f.page.Cluster()); d.MayApprove || !d.MayReject || !strings.Contains(d.State.Text, "cannot be trusted") {
		t.Errorf("with another amount: %+v", d)
	}
}

func TestSessionsAndChallengesAreBounded(t *testing.T) {
	var s sessions
	now := time.Now()
	omars, first := s.start("omar", now), s.start("maria", now)
	for range 100 {
		s.start("maria", now)
	}
	if _, ok := s.find(first, now); ok || len(s.open) != 1+maxSessionsPerPasskey {
		t.Errorf("%d sessions are open", len(s.open))
	}
	if key, _ := s.find(omars, now); key != "omar" {
		t.Error("maria's sign-ins ended omar's session")
	}
	later := now.Add(sessionLifetime)
	if _, ok := s.find(omars, later); ok {
		t.Error("a session outlives its lifetime")
	}
	if s.start("maria", later); len(s.open) != 1 {
		t.Errorf("%d sessions are kept", len(s.open))
	}

	c := newChallenges()
	if !c.use(c.issue(now), now) || c.use(c.issue(now), now.Add(challengeLifetime)) || c.use(newChallenges().issue(now), now) {
		t.Error("only a fresh challenge of this server must work")
	}
	if c.use(c.issue(later), later); len(c.used) != 1 {
		t.Errorf("%d used challenges are kept", len(c.used))
	}
}
