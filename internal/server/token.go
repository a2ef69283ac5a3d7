package server

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
)

// openToken checks a read token's signature, cluster and expiry, and returns its
// tenant. It does not check whose key signed it. The result is reliable only after a sync.
func (p *parts) openToken(signed contract.Signed) (string, *api.Reply) {
	invalid := func(format string, args ...any) (string, *api.Reply) {
		return "", new(api.Refusalf(api.CodeTokenInvalid, format, args...))
	}
	token, err := contract.Open[api.ReadToken](signed, contract.DomainReadToken, signed.Key)
	switch now := p.time.cluster(); {
	case err != nil:
		return invalid("the read token is not valid: %v", err)
	case token.Cluster != p.config.Trust.Cluster():
		return invalid("the read token is for cluster %.80q, and this is %s; check the profile", token.Cluster, p.config.Trust.Cluster())
	case token.ExpiresAt <= now:
		return invalid("the read token has expired; sign a new one")
	case token.ExpiresAt > now+api.MaxReadTokenLifeMS:
		return invalid("the read token expires more than 12 hours from now; sign a shorter one, and check your clock")
	}
	return token.Tenant, nil
}

// requireKnownKey refuses a token unless it is valid, and its key is one that the cluster knows.
func (p *parts) requireKnownKey(token contract.Signed) *api.Reply {
	tenant, refused := p.openToken(token)
	if refused == nil && !p.knows(tenant, token.Key) {
		return new(api.Refusal(api.CodeUnknownKey, nil))
	}
	return refused
}

func (p *parts) knows(tenant string, key contract.Key) (known bool) {
	_ = p.replica.View(func(state *fsm.State) {
		known = state.Knows(tenant, key) || state.Trust() == nil && slices.Contains(p.config.Trust.Current().Admins, key)
	})
	return known
}
