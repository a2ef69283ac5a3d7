package fsm_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/authenticator"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func passkeyOf(name string, a authenticator.Authenticator) api.PasskeyArgs {
	return api.PasskeyArgs{Name: name, Key: a.Key()}
}

// askMaria installs a mission in which maria approves everything, and returns a function that opens a request.
func askMaria(w *fsmtest.World) func(tokens int64) api.RequestArgs {
	w.Install(w.Mission("m", func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "maria", When: "*"}}
	})).OK()
	return func(tokens int64) api.RequestArgs {
		return api.RequestArgs{MissionID: "m", RequestID: w.Admit("agent", "m", fsmtest.Spend(tokens)).Is(api.CodeApprovalRequired).Record.RequestID}
	}
}

func TestAPersonWithOnlyAPasskeyAnswersRequestsAndNothingElse(t *testing.T) {
	w := fsmtest.New(t)
	phone, ask := w.Enrol("maria", "phone"), askMaria(w)
	restored, err := fsm.Restore(w.State.Snapshot())
	w.Must(err)
	w.State = restored

	if r := w.DoWith(phone, api.OpActionApprove, ask(1)).OK().Record; r.Actor != "maria" || r.Command.Key != phone.Key() {
		t.Fatalf("got %+v", r)
	}
	w.Admit("agent", "m", fsmtest.Spend(1)).OK()
	w.DoWith(phone, api.OpActionReject, ask(2)).OK()
	w.Admit("agent", "m", fsmtest.Spend(2)).Is(api.CodeApprovalRejected)

	w.DoWith(phone, api.OpIdentityRotate, api.NamedKey{Name: "maria", Key: fsmtest.Key("file")}).Is(api.CodeForbidden)
	w.DoWith(phone, api.OpPasskeyRemove, passkeyOf("maria", phone)).Is(api.CodeForbidden)
	w.DoWith(phone, api.OpPasskeyAdd, authenticator.New("other", fsmtest.Origin).AddArgs("maria")).Is(api.CodeForbidden)
	w.Cancel("maria", "m").Is(api.CodeUnknownKey)
	if w.State.Knows("dev", phone.Key()) {
		t.Fatal("a passkey may read")
	}
	asPrincipal := w.Signed(w.Draft(w.Mission("own", func(m *contract.Mission) { m.Principal = "maria" })))
	for _, op := range []api.Op{api.OpMissionInstall, api.OpMissionPropose} {
		if answer := w.Do("authority", op, asPrincipal).Is(api.CodeMissionInvalid); !strings.Contains(answer.Message, "no key file") {
			t.Fatal(answer.Message)
		}
	}
	waiting := ask(3)
	w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "maria"}).OK()
	w.DoWith(phone, api.OpActionApprove, waiting).Is(api.CodeKeyRetired)
}

func TestAnInvitationAddsOnePasskeyBeforeItExpires(t *testing.T) {
	w := fsmtest.New(t)
	add := func(link, device string) fsmtest.Answer {
		return w.Do(link, api.OpPasskeyAdd, authenticator.New(device, fsmtest.Origin).AddArgs("maria"))
	}
	w.Do("alice", api.OpPasskeyInvite, api.Invitation{Name: "maria", Key: fsmtest.Key("own"), Origin: fsmtest.Origin, ExpiresAt: w.Now + 1}).Is(api.CodeForbidden)
	w.Invite("agent", "link").Is(api.CodeNameTaken)
	w.Invite("maria", "bob").Is(api.CodeKeyTaken)
	w.Invite("maria", "link", func(i *api.Invitation) { i.ExpiresAt = w.Now + api.MaxInvitationLifeMS + 1 }).Is(api.CodeInvitationInvalid)

	w.Invite("maria", "replaced").OK()
	w.Invite("maria", "expired").OK()
	add("replaced", "phone").Is(api.CodeKeyRetired)
	w.Wait(3_600_000)
	add("expired", "phone").Is(api.CodeKeyRetired)

	w.Invite("maria", "link").OK()
	w.Read("link", api.Query{Route: api.RouteRequests}).Is(api.CodeKeyRetired)
	w.Do("link", api.OpFactAssert, api.Fact{Name: "ready"}).Is(api.CodeKeyRetired)
	add("operator", "phone").Is(api.CodeForbidden)
	add("link", "phone").OK()
	add("link", "tablet").Is(api.CodeKeyRetired)

	w.Invite("maria", "next").OK()
	add("next", "phone").Is(api.CodeKeyTaken)
	sameID := authenticator.New("tablet", fsmtest.Origin).AddArgs("maria")
	sameID.CredentialID = authenticator.New("phone", fsmtest.Origin).CredentialID()
	w.Do("next", api.OpPasskeyAdd, sameID).Is(api.CodeKeyTaken)
	for i := 1; i < api.MaxPasskeys; i++ {
		w.Enrol("maria", fmt.Sprint("device", i))
	}
	w.Invite("maria", "full").Is(api.CodeCapacityExceeded)
}

// The link may have been used after the backup, and then no longer kept secret.
func TestARestoreEndsInvitations(t *testing.T) {
	w := fsmtest.New(t)
	w.Invite("maria", "link").OK()
	w.Refound()
	w.Do("link", api.OpPasskeyAdd, authenticator.New("phone", fsmtest.Origin).AddArgs("maria")).Is(api.CodeKeyRetired)
	w.Enrol("maria", "tablet")
}

func TestNobodyCancelsWithTheEmptyKeyOfAPersonWithOnlyAPasskey(t *testing.T) {
	w := fsmtest.New(t)
	w.Enrol("maria", "phone")
	askMaria(w)
	record := w.Sign("bob", contract.DomainCancellation, contract.Cancellation{Cancel: "dev/m", Approver: "maria"})
	record.Key = ""
	w.Do("bob", api.OpMissionCancel, api.CancelArgs{Cancellation: record}).Is(api.CodeCancellationInvalid)
}

func TestAnOperatorCannotGiveAPasskeyToSomeoneWhoHasEnrolled(t *testing.T) {
	w := fsmtest.New(t)
	confirm := func(i *api.Invitation) { i.Confirm = true }
	// The spare was added while an operator could still have confirmed it.
	spare, phone, ask := w.Enrol("maria", "spare", confirm), w.Enrol("maria", "phone", confirm), askMaria(w)
	request := ask(1)
	w.DoWith(phone, api.OpActionApprove, request).Is(api.CodeKeyRetired)

	w.AddIdentity("olga", api.RoleHuman, api.RoleOperator)
	olgas := w.Enrol("olga", "olgas")
	w.Do("operator", api.OpPasskeyConfirm, passkeyOf("olga", olgas)).Is(api.CodeForbidden)
	w.Do("olga", api.OpPasskeyConfirm, passkeyOf("olga", olgas)).OK()
	w.DoWith(olgas, api.OpPasskeyConfirm, passkeyOf("maria", phone)).Is(api.CodeForbidden)
	w.Do("bob", api.OpPasskeyConfirm, passkeyOf("maria", phone)).Is(api.CodeForbidden)
	w.Do("operator", api.OpPasskeyConfirm, passkeyOf("maria", phone)).OK()

	tablet := w.Enrol("maria", "tablet")
	for _, pending := range []authenticator.Authenticator{spare, tablet} {
		w.Do("operator", api.OpPasskeyConfirm, passkeyOf("maria", pending)).Is(api.CodeForbidden)
		w.DoWith(pending, api.OpPasskeyConfirm, passkeyOf("maria", pending)).Is(api.CodeKeyRetired)
	}
	w.DoWith(phone, api.OpPasskeyConfirm, passkeyOf("maria", tablet)).OK()
	w.DoWith(tablet, api.OpActionApprove, request).OK()

	w.Invite("maria", "kept").OK()
	w.Do("operator", api.OpPasskeyRemove, passkeyOf("maria", phone)).OK()
	w.Do("operator", api.OpPasskeyRemove, passkeyOf("maria", tablet)).OK()
	w.Do("operator", api.OpPasskeyConfirm, passkeyOf("maria", spare)).Is(api.CodeForbidden)
	w.Invite("maria", "again").Is(api.CodePasskeysLost)
	late := authenticator.New("late", fsmtest.Origin)
	w.Do("kept", api.OpPasskeyAdd, late.AddArgs("maria")).OK()
	w.DoWith(late, api.OpActionApprove, request).Is(api.CodeKeyRetired)
}

func TestRemovingAPasskeyDiscardsOnlyUnusedApprovals(t *testing.T) {
	w := fsmtest.New(t)
	phone, ask := w.Enrol("maria", "phone"), askMaria(w)
	w.DoWith(phone, api.OpActionApprove, ask(1)).OK()
	admitted := w.Admit("agent", "m", fsmtest.Spend(1)).ID()
	approved, waiting, rejected := ask(2), ask(3), ask(4)
	w.DoWith(phone, api.OpActionApprove, approved).OK()
	w.DoWith(phone, api.OpActionApprove, rejected).OK()
	w.DoWith(phone, api.OpActionReject, rejected).OK()

	w.Do("bob", api.OpPasskeyRemove, passkeyOf("maria", phone)).Is(api.CodeForbidden)
	w.Do("bob", api.OpPasskeyRemove, passkeyOf("bob", phone)).Is(api.CodePasskeyNotFound)
	w.Do("operator", api.OpPasskeyRemove, passkeyOf("maria", phone)).OK()
	w.Dispatch("agent", "m", admitted).Is(api.CodeAdmissionVoid)
	w.Read("alice", api.Query{Route: api.RouteRequest, Mission: "m", ID: waiting.RequestID}).OK()
	w.Admit("agent", "m", fsmtest.Spend(2)).Is(api.CodeApprovalRequired)
	w.Admit("agent", "m", fsmtest.Spend(4)).Is(api.CodeApprovalRejected)
}

func TestAnApprovalPageReadsOnlyWhatItShows(t *testing.T) {
	w := fsmtest.New(t)
	w.AddIdentity("page", api.RoleApprovalPage)
	w.Do("operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: "both", Key: fsmtest.Key("both"), Roles: []api.Role{api.RoleHuman, api.RoleApprovalPage}}).Is(api.CodeRolesInvalid)
	w.Enrol("maria", "phone")
	request := askMaria(w)(1)
	allowed := []api.Route{api.RouteRosters, api.RouteFork, api.RouteTenant, api.RouteRequests, api.RouteRequest, api.RoutePasskeys, api.RouteInvitations}
	for _, route := range api.Routes() {
		if answer := w.Read("page", api.Query{Route: route, Mission: "m", ID: request.RequestID}); answer.Reply.OK != slices.Contains(allowed, route) {
			t.Errorf("%s: %s", route, answer.Code)
		}
	}
	if _, refused := w.State.JournalAccess("dev", fsmtest.Key("page")); refused == nil {
		t.Error("it may read the journal")
	}
	w.Do("page", api.OpActionApprove, request).Is(api.CodeForbidden)
	w.Read("agent", api.Query{Route: api.RoutePasskeys}).Is(api.CodeForbidden)
	w.Read("agent", api.Query{Route: api.RouteInvitations}).Is(api.CodeForbidden)
}

func TestPasskeysNeedRules2(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Invite("maria", "link").Is(api.CodeUpgradeRequired)
	w.Do("operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: "page", Key: fsmtest.Key("page"), Roles: []api.Role{api.RoleApprovalPage}}).Is(api.CodeUpgradeRequired)
	if snapshot := w.State.Snapshot(); bytes.Contains(snapshot, []byte("passkeys")) || bytes.Contains(snapshot, []byte("invitation")) {
		t.Fatal("the snapshot has a field that the previous release would refuse")
	}
}
