package client

import (
	"encoding/base64"
	"errors"
	"math"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// ReadOnly signs one read token, and returns a Client that has the token instead of the
// key. That Client cannot send commands, and once until has passed its reads fail with
// api.CodeTokenInvalid. The cluster accepts no token that lasts more than 12 hours.
func (c *Client) ReadOnly(until time.Time) (*Client, error) {
	config := c.config
	signed, err := contract.Sign(config.Signer, contract.DomainReadToken,
		api.ReadToken{Cluster: c.Cluster(), Tenant: config.Tenant, ExpiresAt: until.UnixMilli()})
	if err != nil {
		return nil, err
	}
	config.Signer, config.Credential = publicOnly(signed.Key), nil
	reader, err := New(config)
	if err != nil {
		return nil, err
	}
	reader.token, reader.tokenRenewAt = base64.RawURLEncoding.EncodeToString(cj1.MustMarshal(signed)), math.MaxInt64
	return reader, nil
}

type publicOnly contract.Key

func (k publicOnly) Key() contract.Key { return contract.Key(k) }

func (publicOnly) Sign([]byte) ([]byte, error) {
	return nil, errors.New("a read-only client holds no key")
}
