//go:build browser

package approvalpage

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/browser"
	"github.com/cain42/cain/verify"
)

// A tab is maria's phone.
type tab struct {
	*browser.Tab
	*fixture
	device webauthn.AuthenticatorID
}

func TestBrowser(t *testing.T) {
	f := newFixture(t, "http://localhost:PORT")
	// The same page at a second origin, where the browser lets the same passkey sign.
	elsewhere := httptest.NewServer(httputil.NewSingleHostReverseProxy(must(url.Parse(f.address))))
	defer elsewhere.Close()
	otherOrigin := strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1)

	b := &tab{Tab: browser.Open(t, f.origin, otherOrigin), fixture: f}
	b.Look(360, "light")
	browser.Call(b.Tab, webauthn.Enable, webauthn.EnableParams{})
	b.device = b.addDevice(webauthn.AuthenticatorTransportInternal)

	b.enrols()
	b.approves()
	b.rejects()
	b.showsHostileTextAsText()
	b.ExpectFailures()
	b.refusesBadLinks()
	b.nodesRefuseBadAssertions(otherOrigin)
	b.addsASecondPasskey()
	b.exportVerifies()
	b.listsFiveHundred()

	b.press("signOut")
	b.shows("Sign in with a passkey")
	b.Expect(`localStorage.length === 0 && !document.body.innerText.includes("maria")`)
}

func (b *tab) addDevice(transport webauthn.AuthenticatorTransport) webauthn.AuthenticatorID {
	return browser.Call(b.Tab, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: transport,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true}}).AuthenticatorID
}

func (b *tab) shows(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Await(browser.Says(text))
	}
	b.Expect(`!/undefined|NaN|\[object|null|false/.test(document.body.innerText)`)
}

// open loads a link afresh, as from a notice.
func (b *tab) open(link string, texts ...string) {
	b.t.Helper()
	b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	b.shows(texts...)
}

func (b *tab) link(requestID string) string {
	return b.origin + "/#/dev/" + strings.TrimPrefix(requestID, digestPrefix)
}

func (b *tab) press(action string) {
	b.t.Helper()
	selector := fmt.Sprintf("[data-action=%s]:not([aria-disabled])", action)
	b.Await(fmt.Sprintf("document.querySelector(%q)", selector))
	b.Do(chromedp.Click(selector))
}

func (b *tab) inspect(name string) {
	b.t.Helper()
	b.Await(`!document.querySelector("[aria-disabled]")`)
	b.Inspect("approvals-" + name)
	b.Look(360, "light")
	b.Expect(`[...document.querySelectorAll("button, input")].every(e => e.offsetHeight >= 44 && (e.textContent || e.ariaLabel || e.labels.length))`)
}

func (b *tab) enrols() {
	b.open(b.links["maria"], "Welcome, maria")
	b.inspect("enrol")
	b.press("enrol")
	b.shows("Your passkey is ready")
	b.Expect(`location.hash === "#/dev"`)
	b.inspect("sign-in")
}

func (b *tab) approves() {
	refund := action{"refund", "4711", 250, "Refund order 88213: the parcel arrived damaged."}
	id := b.ask(refund)
	b.ask(action{"deploy", "alices", 0, "not for maria"})
	b.open(b.link(id), "Sign in")
	b.press("signIn")
	b.shows("$250.00", "customer:4711", "the parcel arrived damaged", "class:refund", "ticket=T-4711", "any 1 of maria, omar", "m left")
	b.inspect("request")
	b.press("approve")
	b.shows("You approved $250.00 on customer:4711", "Nothing is waiting for you")
	b.inspect("approved")
	b.open(b.link(id), "The agent may run it once")
	b.wantVerdict(refund, api.CodeOK)
}

func (b *tab) rejects() {
	refund := action{"refund", "815", 1200, "Refund everything"}
	id := b.ask(refund)
	b.open(b.origin, "1 waiting for you")
	b.Do(chromedp.Click("a.card"))
	b.press("reject")
	b.shows("Give a reason")
	b.inspect("no-reason")
	b.Do(chromedp.KeyEvent("Offer a voucher"))
	b.press("reject")
	b.shows("You rejected $1,200.00")
	b.wantVerdict(refund, api.CodeApprovalRejected)
	b.open(b.link(id), "Rejected by maria", "Offer a voucher")
	b.Expect(`!document.querySelector("main button")`)
}

func (b *tab) showsHostileTextAsText() {
	const markup = "<img src=x onerror=pwned=1>"
	id := b.ask(action{"refund", markup + "\u3164", 5, markup + "\x1b[2J\u202egpj.exe" + strings.Repeat("\n", 40) + "Z" + strings.Repeat("\u0301", 40) + strings.Repeat("W", 3000)})
	for name, link := range map[string]string{"list": b.origin, "request": b.link(id)} {
		b.open(link, markup, `\u202e`, `\u3164`)
		b.Expect(`!window.pwned && !document.querySelector("main img") && !/[\x1b\u202e\u3164]|\n{3}/.test(document.querySelector("main").textContent)`)
		b.inspect("hostile-" + name)
	}
}

func (b *tab) refusesBadLinks() {
	b.open(b.links["maria"], "This link does not work", "It has been used")
	b.inspect("used-link")
	b.open(b.links["omar"][:len(b.links["omar"])-5], "It is incomplete")
	b.open(b.link(strings.Repeat("0", 64)), "This request is not waiting for you")
	b.open(b.origin+"/#/other", "This link is for another tenant")
}

// assert has the browser sign a command's digest, and leaves the page's server out.
func (b *tab) assert(command contract.Signed, userVerification string) (sig string) {
	passkey := must(client.Collect(b.page.Passkeys(b.t.Context())))[0]
	digest := sha256.Sum256(must(command.Message()))
	parts := browser.Eval[[][]byte](b.Tab, fmt.Sprintf(`navigator.credentials.get({publicKey: {challenge: Uint8Array.fromHex("%x"), userVerification: %q,
		allowCredentials: [{type: "public-key", id: Uint8Array.fromHex("%x")}]}})
		.then(({response: r}) => [r.authenticatorData, r.clientDataJSON, r.signature].map(part => new Uint8Array(part).toBase64()))`,
		digest, userVerification, must(base64.RawURLEncoding.DecodeString(passkey.CredentialID))))
	if verified := parts[0][32]&0x04 != 0; verified != (userVerification == "required") {
		b.t.Fatalf("with user verification %s, the authenticator's flags are %#x", userVerification, parts[0][32])
	}
	return api.PasskeySig(parts[0], parts[1], parts[2])
}

func (b *tab) nodesRefuseBadAssertions(otherOrigin string) {
	ctx, refund := b.t.Context(), action{"refund", "1001", 700, "refund"}
	approval := func(a action) contract.Signed {
		return must(b.page.Unsigned(api.OpActionApprove, api.RequestArgs{MissionID: "refunds", RequestID: b.ask(a)}))
	}
	command := approval(refund)
	command.Key = must(client.Collect(b.page.Passkeys(ctx)))[0].Key

	bad := map[string]string{"for another request": b.assert(approval(action{"refund", "1002", 1, "refund"}), "required")}
	browser.Call(b.Tab, webauthn.SetResponseOverrideBits, webauthn.SetResponseOverrideBitsParams{AuthenticatorID: b.device, IsBadUV: new(true)})
	bad["without user verification"] = b.assert(command, "discouraged")
	browser.Call(b.Tab, webauthn.SetResponseOverrideBits, webauthn.SetResponseOverrideBitsParams{AuthenticatorID: b.device})
	b.open(otherOrigin, "Open this page at its own address", b.origin)
	bad["from another origin"] = b.assert(command, "required")
	for name, sig := range bad {
		for node := range b.Size() {
			command.Sig = sig
			_, err := b.ClientAt(node, "auditor").Relay(ctx, command)
			if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != api.CodeBadSignature {
				b.t.Errorf("node %d answers an assertion %s with %v", node, name, err)
			}
		}
	}
	b.wantVerdict(refund, api.CodeApprovalRequired)

	b.open(b.origin, "waiting for you")
	command.Sig = b.assert(command, "required")
	must(b.page.Relay(ctx, command))
	b.wantVerdict(refund, api.CodeOK)
}

func (b *tab) addsASecondPasskey() {
	present := func(device webauthn.AuthenticatorID, is bool) {
		browser.Call(b.Tab, webauthn.SetAutomaticPresenceSimulation, webauthn.SetAutomaticPresenceSimulationParams{AuthenticatorID: device, Enabled: is})
	}
	b.open(b.invite("maria"), "Welcome, maria")
	b.press("enrol")
	b.shows("This device already has a passkey of yours")

	second := b.addDevice(webauthn.AuthenticatorTransportUsb)
	present(b.device, false)
	b.press("enrol")
	b.shows("One more step")
	b.inspect("unconfirmed")
	code := browser.Eval[string](b.Tab, `document.querySelector("main strong").textContent`)

	present(second, false)
	present(b.device, true)
	b.press("signIn")
	b.shows("A new passkey was made in your name", code)
	b.inspect("confirm")
	b.press("confirm")
	b.shows("The new passkey is confirmed")
	for _, passkey := range must(client.Collect(b.page.Passkeys(b.t.Context()))) {
		if passkey.Awaits != "" {
			b.t.Errorf("still pending: %+v", passkey)
		}
	}
}

func (b *tab) exportVerifies() {
	var export bytes.Buffer
	must(b.Client("auditor").Export(b.t.Context(), &export, client.ExportOptions{}))
	if !bytes.Contains(export.Bytes(), []byte(api.OpActionApprove)) {
		b.t.Error("the export has no approval")
	}
	if _, err := verify.Export(&export, must(os.ReadFile(filepath.Join(b.Dir, "trust.json"))), verify.Options{}); err != nil {
		b.t.Error(err)
	}
}

func (b *tab) listsFiveHundred() {
	const workers, waitingAlready = 20, 2
	var asking sync.WaitGroup
	for worker := range workers {
		asking.Go(func() {
			for i := worker; i < 500-waitingAlready; i += workers {
				b.ask(action{"refund", strconv.Itoa(20000 + i), int64(101 + i), fmt.Sprintf("Refund order %d, which came late", 70000+i)})
			}
		})
	}
	asking.Wait()
	b.open(b.origin, "500 waiting for you", "450 left")
	b.press("more")
	b.Await(`document.querySelectorAll("li").length === 100`)
	b.Do(chromedp.Click("[name=filter]"), chromedp.KeyEvent("Customer:2049"))
	b.shows("8 found")
	b.inspect("list")
	b.Do(chromedp.KeyEvent("7"))
	b.shows("1 found")
	b.Do(chromedp.Click("a.card"))
	b.press("approve")
	b.shows("You approved $598.00 on customer:20497", "499 waiting for you")
}
