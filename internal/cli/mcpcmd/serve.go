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

// hidingPurpose is signed to make mcp.Map.Secret.
const hidingPurpose = "MCP gateway: the secret for hidden arguments"

// executorSecret is the same at every gateway of one executor, since Ed25519 signs the same message the same way.
func (o *options) executorSecret(a *app.App, purpose string) ([]byte, error) {
	signer, err := a.Signer(o.gateway.ExecutorName)
	if err != nil {
		return nil, err
	}
	return signer.Sign([]byte(purpose))
}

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

// credentials needs no key but the executor's. With none, sessions end with the process.
func (o *options) credentials(a *app.App) (*mcp.Credentials, error) {
	profile, err := a.Profile()
	if err != nil {
		return nil, err
	}
	c := &mcp.Credentials{Cluster: o.gateway.Executor, Tenant: profile.Tenant}
	if c.Cluster != nil {
		c.Secret, err = o.executorSecret(a, secretPurpose)
		return c, err
	}
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	config := profile.Config(contract.NewSigner(ed25519.NewKeyFromSeed(seed)))
	config.OnFork = func(_ quorum.Fork, message string) { a.Warnf("%s", message) }
	c.Secret = []byte(rand.Text())
	c.Cluster, err = client.New(config)
	return c, err
}
