package mcpcmd

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/isolation"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/mcp"
	"github.com/cain42/cain/internal/enforce/resource"
)

type options struct {
	gateway  mcp.Gateway
	upstream mcp.Upstream
	listen   gateway.Options
	sandbox  isolation.Options

	hasHTTPFlags         bool
	mapPath, upstreamURL string
	confine              string
	context, headers     []string
}

// parse reports at start-up the errors that would otherwise deny every call.
func (o *options) parse(argv []string) (err error) {
	g := &o.gateway
	o.listen.Credentials = g.Mission == "" && o.upstreamURL != ""
	if err := app.CheckActionFlags(cmp.Or(g.Mission, "any"), g.Lease, g.Wait); err != nil {
		return err
	}
	switch {
	case (len(argv) == 0) == (o.upstreamURL == ""):
		return app.Usagef("name one server: a command, or --upstream URL").WithHint("put a command last: cainctl mcp --mission M -- gopls mcp")
	case len(argv) > 0 && (o.listen.Listen != "" || o.listen.AllowRemote || o.hasHTTPFlags):
		return app.Usagef("--listen, --allow-remote, --drain and TLS need --upstream; a command is served on standard input and output")
	case len(argv) > 0 && len(o.headers) > 0:
		return app.Usagef("--header needs --upstream; a command takes its secrets from the environment")
	case len(argv) > 0:
		g.Server = cmp.Or(g.Server, filepath.Base(argv[0]))
	default:
		if err := cmp.Or(o.parseUpstream(), o.checkListen()); err != nil {
			return err
		}
		g.Server = cmp.Or(g.Server, strings.ToLower(o.upstream.URL.Hostname()))
	}
	if err := o.checkConfine(); err != nil {
		return err
	}
	if _, err := resource.Tool(g.Server, "tool"); err != nil {
		return app.Usagef("%.80q cannot name a server", g.Server).WithHint("pass --server a plain name, such as shop")
	}
	if o.mapPath != "" {
		if g.Map, err = mcp.LoadMap(o.mapPath); err != nil {
			return app.Usagef("%w", err)
		}
	}
	if tool := g.Map.NeedsExecutor(); tool != "" && g.ExecutorName == "" {
		return app.Usagef(`the map has "on_error: release" for %.100q, and only an executor can lower a charge`, tool).
			WithHint("pass --executor NAME, an identity with the role executor whose key is in the profile")
	}
	return o.parseContext()
}

// parseUpstream never quotes the URL or the credential, since either may be secret.
func (o *options) parseUpstream() error {
	u, err := url.Parse(o.upstreamURL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return app.Usagef("--upstream is not an http or https URL").WithHint("write it as http://127.0.0.1:9000/mcp")
	case u.User != nil:
		return app.Usagef("--upstream contains a user name").WithHint("put the Authorization header's value in %s", authorizationVariable)
	}
	header, err := readHeaders(o.headers)
	if err != nil {
		return err
	}
	if len(header) > 0 && u.Scheme == "http" && !gateway.IsLoopback(u.Hostname()) {
		return app.Usagef("the value of %s or --header would cross the network in the clear", authorizationVariable).WithHint("use an https URL")
	}
	o.upstream.URL, o.upstream.Header = u, header
	return nil
}

func (o *options) checkListen() error {
	switch err := o.listen.Check(); {
	case errors.Is(err, gateway.ErrNotLoopback):
		return app.Usagef("%w", err).WithHint("use 127.0.0.1:PORT; or leave out --mission and CAIN_MISSION, so that each caller brings a credential; " +
			"or pass --allow-remote behind a proxy that authenticates")
	case err != nil:
		return app.Usagef("%w", err)
	}
	return nil
}

func (o *options) parseContext() (err error) {
	g := &o.gateway
	room := mcp.ContextKey + "=" + strings.Repeat("x", 257) // for the gateway's own entry
	if g.Context, err = app.Pairs("--context", append(o.context, room)); err != nil {
		return err
	}
	defer delete(g.Context, mcp.ContextKey)
	sample := api.AdmitArgs{MissionID: "any", Action: api.Action{Class: "tool", Resource: "mcp:any"}, Context: g.Context}
	if err := sample.Validate(); err != nil {
		return app.Usagef("with the gateway's own entry, the %w", err)
	}
	return nil
}
