package mcpcmd

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/mcp"
	"github.com/cain42/cain/quorum"
)

// secretPurpose is signed to make mcp.Credentials.Secret. No signed document starts like it.
const secretPurpose = "MCP gateway: the secret for session and event ids" //nolint:gosec // it is no secret itself

func (o *options) serve(ctx context.Context, a *app.App) (err error) {
	g := &o.gateway
	if o.listen.Credentials {
		if g.Credentials, err = o.credentials(a); err != nil {
			return err
		}
		defer g.Credentials.Cluster.Close()
	}
	listener, err := o.listen.Open(g.Log)
	if err != nil {
		return app.Failf("%w", err)
	}
	g.Log(fmt.Sprintf("serving MCP at %s%s", listener.URL(), mcp.Path))
	g.Log(o.listen.Who(g.Mission))
	return g.ServeHTTPOn(ctx, listener, o.upstream)
}

// credentials needs no key but the executor's. Ed25519 signs the same message the same way, so
// gateways with one executor share a secret. With none, sessions end with the process.
func (o *options) credentials(a *app.App) (*mcp.Credentials, error) {
	profile, err := a.Profile()
	if err != nil {
		return nil, err
	}
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	c := &mcp.Credentials{Cluster: o.gateway.Executor, Tenant: profile.Tenant}
	signer := contract.NewSigner(ed25519.NewKeyFromSeed(seed))
	if c.Cluster == nil {
		config := profile.Config(signer)
		config.OnFork = func(_ quorum.Fork, message string) { a.Warnf("%s", message) }
		c.Cluster, err = client.New(config)
	} else {
		signer, err = a.Signer(o.gateway.ExecutorName)
	}
	if err != nil {
		return nil, err
	}
	c.Secret, err = signer.Sign([]byte(secretPurpose))
	return c, err
}
