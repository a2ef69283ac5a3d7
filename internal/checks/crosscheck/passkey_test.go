package crosscheck

import (
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/asn1"
	"math/big"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/authenticator"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

type passkey = authenticator.Authenticator

// waitForBob gives bob a confirmed passkey, and a request to answer.
func (f forger) waitForBob(phone passkey) api.RequestArgs {
	f.Invite("bob", "link").OK()
	f.Do("link", api.OpPasskeyAdd, phone.AddArgs("bob")).OK()
	f.Do("bob", api.OpPasskeyConfirm, api.PasskeyArgs{Name: "bob", Key: phone.Key()}).OK()
	return api.RequestArgs{MissionID: "m", RequestID: f.Admit("agent", "m", fsmtest.Spend(70)).Is(api.CodeApprovalRequired).Record.RequestID}
}

// putSigned appends a record with another command, whose signature it leaves as it is.
func (f forger) putSigned(r object, command contract.Signed) {
	r["command"], r["tenant_seq"] = command, f.tenantSeq()+1
	f.Journal = append(f.Journal, canonical(r))
}

func rewrite(command contract.Signed, from, to string) contract.Signed {
	command.Body = []byte(strings.Replace(string(command.Body), from, to, 1))
	return command
}

func TestNodesAndTheVerifierAgreeOnAssertions(t *testing.T) {
	t.Parallel()
	type signing = func(passkey, contract.Signed) contract.Signed
	with := func(change func(*passkey)) signing {
		return func(p passkey, command contract.Signed) contract.Signed {
			change(&p)
			return p.Sign(command)
		}
	}
	flags := func(flags byte, extensions string) signing {
		return with(func(p *passkey) { p.Flags, p.Extensions = flags, []byte(extensions) })
	}
	extra := func(members string) signing { return with(func(p *passkey) { p.Extra = members }) }
	signedFor := func(from, to string) signing {
		return func(p passkey, command contract.Signed) contract.Signed {
			signed := p.Sign(rewrite(command, from, to))
			signed.Body = command.Body
			return signed
		}
	}
	text := func(change func(string) string) signing {
		return func(p passkey, command contract.Signed) contract.Signed {
			signed := p.Sign(command)
			signed.Sig = change(signed.Sig)
			return signed
		}
	}
	const ok, bad = api.CodeOK, api.CodeBadSignature
	for _, c := range []struct {
		name   string
		code   api.Code
		reason string
		sign   signing
	}{
		{"as Chromium makes it", ok, "", extra(`,"crossOrigin":false,"other_keys_can_be_added_here":"see the specification"`)},
		{"without crossOrigin", ok, "", extra("")},
		{"with members that are not CJ1", ok, "", extra(` , "crossOrigin" : false , "x":{"y":[1e999,"\ud800"]}`)},
		{"from a synced passkey", ok, "", flags(0x1d, "")},
		{"with extensions", ok, "", flags(0x85, "\xa0")},

		{"for another request", bad, "SIGNATURE", signedFor(`"request_id":"sha256:`, `"request_id":"sha256:0`)},
		{"for a rejection", bad, "SIGNATURE", signedFor("action.approve", "action.reject")},
		{"for another tenant", bad, "SIGNATURE", signedFor(`"dev"`, `"other"`)},
		{"moved from another cluster", bad, "SIGNATURE", signedFor(`"test"`, `"other"`)},
		{"of another cluster's command", api.CodeWrongCluster, "FOREIGN", func(p passkey, c contract.Signed) contract.Signed { return p.Sign(rewrite(c, `"test"`, `"other"`)) }},
		{"at another origin", bad, "SIGNATURE", with(func(p *passkey) { p.Origin = "https://example.net" })},
		{"at another port", bad, "SIGNATURE", with(func(p *passkey) { p.Origin += ":8443" })},
		{"for another relying party", bad, "SIGNATURE", with(func(p *passkey) { p.RPID = "example.com" })},
		{"at another origin and its relying party", bad, "SIGNATURE", with(func(p *passkey) { p.Origin, p.RPID = "https://example.net", "example.net" })},
		{"without user verification", bad, "SIGNATURE", flags(authenticator.UserPresent, "")},
		{"without user presence", bad, "SIGNATURE", flags(authenticator.UserVerified, "")},
		{"backed up but not eligible", bad, "SIGNATURE", flags(0x15, "")},
		{"with a credential", bad, "SIGNATURE", flags(0x45, "")},
		{"with undeclared extensions", bad, "SIGNATURE", flags(0x05, "\xa0")},
		{"of a registration", bad, "SIGNATURE", with(func(p *passkey) { p.Type = "webauthn.create" })},
		{"in a frame", bad, "SIGNATURE", extra(`,"crossOrigin":true`)},
		{"with an object as crossOrigin", bad, "SIGNATURE", extra(`,"crossOrigin":{}`)},
		{"with a top origin", bad, "SIGNATURE", extra(`,"topOrigin":"https://example.net"`)},
		{"with a repeated member", bad, "SIGNATURE", extra(`,"crossOrigin":true,"crossOrigin":false`)},
		{"with text after the client data", bad, "SIGNATURE", extra(`}{`)},
		{"too long", bad, "SIGNATURE", extra(`,"x":"` + strings.Repeat("x", 4096) + `"`)},
		{"with a line break", bad, "SIGNATURE", text(func(sig string) string { return sig + "\n" })},
		{"cut short", bad, "SIGNATURE", text(func(sig string) string { return sig[:len(sig)-4] })},
		{"empty", bad, "SIGNATURE", text(func(string) string { return ".." })},
		{"by a passkey that is not enrolled", api.CodeUnknownKey, "SIGNER", with(func(p *passkey) { *p = authenticator.New("other", p.Origin) })},
	} {
		t.Run(c.name, func(t *testing.T) {
			tryForgery(t, fsmtest.New(t), c.reason, func(f forger) {
				phone := authenticator.New("phone", fsmtest.Origin)
				args := f.waitForBob(phone)
				command := c.sign(phone, f.Command("bob", api.OpActionApprove, args))
				parsed, _ := fsm.ParseCommand(command)
				fsm.Authenticate([]*fsm.Command{parsed})
				screened := f.State.Screen(parsed, f.Now).Refusal
				if answer := f.Send(command, nil).Is(c.code); c.code == ok {
					f.admit("agent", 70)
					return
				} else if answer.Record != nil || screened == nil || screened.Code != c.code {
					t.Fatalf("it was not refused before the log: %+v", screened)
				}
				f.DoWith(phone, api.OpActionApprove, args).OK()
				f.putSigned(f.take(), command)
			})
		})
	}
}

func TestPasskeysOfOtherAlgorithms(t *testing.T) {
	t.Parallel()
	for name, phone := range map[string]passkey{"EdDSA": {Private: ed25519.NewKeyFromSeed(make([]byte, 32))}, "RS256": {Private: must(rsa.GenerateKey(rand.Reader, 2048))}} {
		t.Run(name, func(t *testing.T) {
			p := authenticator.New("", fsmtest.Origin)
			p.Private = phone.Private
			tryForgery(t, fsmtest.New(t), "SIGNATURE", func(f forger) {
				args := f.waitForBob(p)
				good := f.DoWith(p, api.OpActionApprove, args).OK().Record.Command.Sig
				spoiled := p.Sign(f.Command("bob", api.OpActionApprove, args))
				spoiled.Sig = spoiled.Sig[:strings.LastIndex(spoiled.Sig, ".")] + good[strings.LastIndex(good, "."):]
				f.Send(spoiled, nil).Is(api.CodeBadSignature)
				f.DoWith(p, api.OpActionApprove, args).OK()
				f.putSigned(f.take(), spoiled)
			})
		})
	}
}

// Anyone can turn an ECDSA signature (r, s) into another valid one, (r, n-s).
func TestAnAssertionWithItsOtherSignatureIsAReplay(t *testing.T) {
	t.Parallel()
	tryForgery(t, fsmtest.New(t), "REPLAY", func(f forger) {
		phone := authenticator.New("phone", fsmtest.Origin)
		command := phone.Sign(f.Command("bob", api.OpActionApprove, f.waitForBob(phone)))
		f.Send(command, nil).OK()
		f.Send(command, nil).Is(api.CodeReplay)

		challenge := sha256.Sum256(must(command.Message()))
		data, clientData, signature := phone.Assert(challenge[:])
		var pair struct{ R, S *big.Int }
		must(asn1.Unmarshal(signature, &pair))
		pair.S.Sub(elliptic.P256().Params().N, pair.S)
		other := command
		other.Sig = api.PasskeySig(data, clientData, must(asn1.Marshal(pair)))
		f.Send(other, nil).Is(api.CodeReplay)

		r := f.take()
		f.putSigned(r, command)
		f.putSigned(r, other)
	})
}

func TestForgedUsesOfPasskeysFail(t *testing.T) {
	t.Parallel()
	phone, second := authenticator.New("phone", fsmtest.Origin), authenticator.New("second", fsmtest.Origin)
	// approveWith journals an approval that the nodes refuse, in place of one that bob's key file signed.
	approveWith := func(f forger, p passkey, args api.RequestArgs) {
		f.DoWith(p, api.OpActionApprove, args).Is(api.CodeKeyRetired)
		command := *f.Do("bob", api.OpActionApprove, args).OK().Record.Command
		f.putSigned(f.take(), p.Sign(command))
	}
	succeed := func(r object) { r["kind"], r["code"] = "IDENTITY", "OK" }
	for _, forgery := range []struct {
		name, reason string
		forge        func(forger, api.RequestArgs)
	}{
		{"another op", "FORBIDDEN", func(f forger, _ api.RequestArgs) {
			f.DoWith(phone, api.OpFactAssert, api.Fact{Name: "ready"}).Is(api.CodeForbidden)
			command := *f.Do("bob", api.OpFactAssert, api.Fact{Name: "ready"}).OK().Record.Command
			f.putSigned(f.take(), phone.Sign(command))
		}},
		{"a pending passkey", "SIGNER", func(f forger, args api.RequestArgs) { approveWith(f, f.Enrol("bob", "second"), args) }},
		{"a removed passkey", "SIGNER", func(f forger, args api.RequestArgs) {
			f.Do("operator", api.OpPasskeyRemove, api.PasskeyArgs{Name: "bob", Key: phone.Key()}).OK()
			approveWith(f, phone, args)
		}},
		{"a removal that keeps an approval", "EVENT", func(f forger, args api.RequestArgs) {
			f.DoWith(phone, api.OpActionApprove, args).OK()
			f.Do("operator", api.OpPasskeyRemove, api.PasskeyArgs{Name: "bob", Key: phone.Key()}).OK()
			f.edit(func(r object) { delete(r, "events") })
		}},
		{"a removal that keeps a member's approval", "EVENT", func(f forger, _ api.RequestArgs) {
			f.Install(f.Mission("g", func(m *contract.Mission) {
				m.RequiredApprovals = []contract.RequiredApproval{{AnyOf: contract.GroupOf("alice", "bob"), When: "*"}}
			})).OK()
			id := f.Admit("agent", "g", fsmtest.Spend(1)).Is(api.CodeApprovalRequired).Record.RequestID
			f.DoWith(phone, api.OpActionApprove, api.RequestArgs{MissionID: "g", RequestID: id}).OK()
			f.Do("operator", api.OpPasskeyRemove, api.PasskeyArgs{Name: "bob", Key: phone.Key()}).OK()
			f.edit(func(r object) { delete(r, "events") })
		}},
		{"an operator confirms for a person", "FORBIDDEN", func(f forger, _ api.RequestArgs) {
			f.Do("operator", api.OpPasskeyConfirm, api.PasskeyArgs{Name: "bob", Key: f.Enrol("bob", "second").Key()}).Is(api.CodeForbidden)
			f.edit(succeed)
		}},
		{"an invitation used twice", "SIGNER", func(f forger, _ api.RequestArgs) {
			f.Enrol("maria", "marias")
			r, again := f.take(), f.Command("marias", api.OpPasskeyAdd, second.AddArgs("maria"))
			f.putSigned(r, *f.Records[len(f.Journal)].Command)
			f.Send(again, nil).Is(api.CodeKeyRetired)
			f.putSigned(r, again)
		}},
		{"an invitation used for another person", "FORBIDDEN", func(f forger, _ api.RequestArgs) {
			f.Invite("maria", "invitation").OK()
			f.Do("invitation", api.OpPasskeyAdd, second.AddArgs("bob")).Is(api.CodeForbidden)
			f.edit(succeed)
		}},
		{"an expired invitation", "SIGNER", func(f forger, _ api.RequestArgs) {
			f.Invite("maria", "invitation", func(i *api.Invitation) { i.ExpiresAt = f.Now + 1 }).OK()
			f.Do("invitation", api.OpPasskeyAdd, second.AddArgs("maria")).OK()
			f.Now++
			f.edit(func(r object) { r["at"] = f.Now })
		}},
	} {
		t.Run(forgery.name, func(t *testing.T) {
			tryForgery(t, fsmtest.New(t), forgery.reason, func(f forger) { forgery.forge(f, f.waitForBob(phone)) })
		})
	}
}
