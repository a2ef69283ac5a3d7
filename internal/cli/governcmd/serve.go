package governcmd

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/approvalpage"
	"github.com/cain42/cain/internal/enforce/gateway"
)

const (
	pageIdentity = "approvals-page"
	// pagePort is fixed because a passkey signs only at the origin that it was made for.
	pagePort           = "7490"
	maxPageConnections = 1024
)

func serveCommand(a *app.App) *cobra.Command {
	options := gateway.Options{Credentials: true, WebPage: true, MaxConnections: maxPageConnections}
	var address string
	cmd := &cobra.Command{
		Use:   "serve [--url URL] [--listen HOST:PORT]",
		Short: "Serve a page on which people approve with a passkey",
		Long: `Serve a page, fit for a phone, on which people enrol a passkey and answer the
requests that wait for them. It acts as the identity approvals-page, or --as
another with the role approval-page, which can read requests and approve nothing.

Browsers offer passkeys only at localhost, or over HTTPS under a host name. For
other devices give that address as --url, and either pass a certificate or put
a proxy that has one in front of the loopback port. A passkey works only at the
address that it was made for.`,
		Example: `  cainctl approvals serve
  cainctl approvals serve --url https://approvals.example.com   # behind a proxy
  cainctl approvals serve --url https://approvals.example.com --listen :443 --tls-cert cert.pem --tls-key key.pem`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("mission") {
				return app.Usagef("the page shows each person's requests in every mission, so it takes no --mission")
			}
			return serve(cmd.Context(), a, options, address)
		},
	}
	options.AddFlags(cmd.Flags())
	cmd.Flags().Lookup("listen").Usage = "serve on `HOST:PORT` (default: 127.0.0.1:" + pagePort + ")"
	cmd.Flags().StringVar(&address, "url", "", "the page's `URL` in a browser (default: localhost, at the port of --listen)")
	return cmd
}

// pageOrigin checks the flags, and sets the default address to listen on. The origin is empty without --url.
func pageOrigin(options *gateway.Options, address string) (origin string, err error) {
	port := pagePort
	if address != "" {
		if origin, err = api.PasskeyOrigin(address); err != nil {
			return "", app.Usagef("--url: %w", err)
		}
		if u, _ := url.Parse(origin); u.Scheme == "http" { // at localhost, so no proxy is in between
			port = cmp.Or(u.Port(), "80")
		}
	}
	options.Listen = cmp.Or(options.Listen, "127.0.0.1:"+port)
	host, _, err := net.SplitHostPort(options.Listen)
	switch {
	case err == nil && !gateway.IsLoopback(host) && (origin == "" || options.TLSCert == ""):
		return "", app.Usagef("--listen %q is not a loopback address, and elsewhere browsers offer passkeys only over HTTPS, under a host name", options.Listen).
			WithHint("pass --url https://NAME with --tls-cert and --tls-key, or listen on loopback behind a proxy")
	case options.TLSCert != "" && strings.HasPrefix(origin, "http://"):
		return "", app.Usagef("with --tls-cert, --url must begin with https://")
	}
	if err := options.Check(); err != nil {
		return "", app.Usagef("%w", err)
	}
	return origin, nil
}

// pageSession refuses any other role, so that a server that faces the network never holds more than it needs.
func pageSession(ctx context.Context, a *app.App) (*app.Session, error) {
	const hint = "an operator adds one with 'cainctl identity add " + pageIdentity + " --role " + string(api.RoleApprovalPage) + "'"
	if _, err := a.Profile(); err != nil {
		return nil, err
	}
	name := a.As(pageIdentity)
	if !a.HasKey(name) {
		return nil, app.Usagef("the page needs an identity of its own, and the profile has no key %.80q", name).WithHint(hint)
	}
	s, err := a.Open(ctx, name)
	if err == nil && !slices.Contains(s.View.Caller.Roles, api.RoleApprovalPage) {
		return nil, app.Usagef("%s does not have the role %s, and the page runs with no other key", name, api.RoleApprovalPage).WithHint(hint)
	}
	return s, err
}

func serve(ctx context.Context, a *app.App, options gateway.Options, address string) error {
	origin, err := pageOrigin(&options, address)
	if err != nil {
		return err
	}
	s, err := pageSession(ctx, a)
	if err != nil {
		return err
	}
	var logging sync.Mutex
	log := func(line string) {
		logging.Lock()
		defer logging.Unlock()
		a.Notef("cainctl: %s\n", line)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	listener, err := options.Open(log)
	if err != nil {
		return app.Failf("%w", err)
	}
	defer listener.Close()
	if origin == "" {
		u, _ := url.Parse(listener.URL()) // it is well-formed
		if origin, err = api.PasskeyOrigin(u.Scheme + "://localhost:" + u.Port()); err != nil {
			return err
		}
	}
	log("serving approvals at " + origin + ", listening on " + listener.Addr().String())
	log("to enrol a person: cainctl identity passkey invite NAME --url " + origin)
	return approvalpage.Serve(ctx, listener, approvalpage.Config{Cluster: s.Client, Tenant: s.View.Name, Origin: origin, Log: log})
}
