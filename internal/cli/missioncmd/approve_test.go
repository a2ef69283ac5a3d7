package missioncmd

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
)

func TestProposalIsJudgedFromItsRecords(t *testing.T) {
	signer := func(seed byte) contract.Signer {
		return contract.NewSigner(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	}
	author := signer(1)
	identities := []api.IdentityView{{Name: "bob", Key: author.Key(), Roles: []api.Role{api.RoleAuthority, api.RolePlanner}}}
	mission := func(actions int64) contract.Mission {
		return contract.Mission{MissionID: "m", Tenant: "dev", Principal: "alice", FailurePolicy: contract.FailureAbort,
			Budget: contract.Budget{contract.MaxActions: actions}}
	}
	propose := func(current *api.MissionView, m contract.Mission, by contract.Signer) api.InstallArgs {
		v, err := client.NewVersion("c", current, m)
		if err != nil {
			t.Fatal(err)
		}
		args, err := v.Sign(by, by, nil)
		if err != nil {
			t.Fatal(err)
		}
		return args
	}
	for name, c := range map[string]struct {
		damage func(*api.InstallArgs, *api.MissionView)
		want   api.Code
	}{
		"valid": {func(*api.InstallArgs, *api.MissionView) {}, ""},
		"the current contract is misreported, which would hide the widening": {
			func(_ *api.InstallArgs, m *api.MissionView) { m.Mission = mission(20) }, api.CodeStaleBase},
		"the body was edited": {func(a *api.InstallArgs, _ *api.MissionView) {
			a.Mission.Body = bytes.Replace(a.Mission.Body, []byte(":20"), []byte(":11"), 1)
		}, api.CodeMissionSignatureInvalid},
		"the succession names another contract": {func(a *api.InstallArgs, m *api.MissionView) {
			a.Succession = propose(m, mission(999), author).Succession
		}, api.CodeSuccessionInvalid},
		"the signer is not an authority": {
			func(a *api.InstallArgs, m *api.MissionView) { *a = propose(m, mission(20), signer(2)) }, api.CodeMissionSignatureInvalid},
	} {
		current := &api.MissionView{Mission: mission(10)}
		current.Seq, current.Digest = 1, digestOf(&current.Mission)
		args := propose(current, mission(20), author)
		c.damage(&args, current)
		v, err := verifyProposal(args, current, identities, "c", "dev")
		if refusal, refused := errors.AsType[*app.Error](err); refused != (c.want != "") || refused && refusal.Code != c.want {
			t.Errorf("%s: %v; want %q", name, err, c.want)
		} else if !refused && !slices.Equal(v.Change.Widened, []string{"budget.max_actions:raised"}) {
			t.Errorf("%s: widened %v", name, v.Change.Widened)
		}
	}
}
