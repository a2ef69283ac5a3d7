// Package gateway is what the MCP gateway and the model gateway share: the listener and its
// TLS, the guard against web pages, /healthz, /metrics, draining, and callers' credentials.
//
//	listener, err := options.Open(log)
//	err = gateway.Serve(ctx, listener, gateway.Service{Handler: h, Refuse: refuse, Cluster: executor})
//
// Both follow one rule. With a mission, whoever connects acts as the profile's agent, and a
// request that carries a credential is refused (see RefuseCredential). Without one, each caller
// brings a credential. Neither looks for the working folder's mission.
package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// DefaultDrain leaves time to report within the 30 seconds that container platforms allow by default.
const DefaultDrain = 20 * time.Second

// Options say where and how a gateway listens. The zero value is a free port of 127.0.0.1.
type Options struct {
	Listen          string
	TLSCert, TLSKey string
	// Drain is how long running calls may go on once the gateway is told to stop.
	Drain time.Duration
	// Credentials says that each caller brings a credential. Otherwise whoever connects acts as the agent.
	Credentials bool
	// MissionFromVariable says that the mission came from CAIN_MISSION, which may have been set for another command.
	MissionFromVariable bool
	// AllowRemote accepts any Host header, and lets a gateway without Credentials listen beyond loopback.
	AllowRemote bool
	// WebPage says that the service is one, and checks Host and Origin itself.
	WebPage bool
	// MaxConnections, if set, limits the open connections.
	MaxConnections int
}

// AddFlags defines --listen, --tls-cert, --tls-key and --drain.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Listen, "listen", "", "serve HTTP on `HOST:PORT` (default: a free port of 127.0.0.1)")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve TLS with the PEM certificate chain in `FILE`, read again when it changes")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the `FILE` with that certificate's private key")
	flags.DurationVar(&o.Drain, "drain", DefaultDrain, "how long running calls may go on after SIGTERM")
}

// ErrNotLoopback is wrapped by Check's error for a gateway that would lend the agent's key to the network.
var ErrNotLoopback = errors.New("not a loopback address, and whoever reaches the gateway acts as the agent")

// Check reports flags that do not fit together. It opens nothing.
func (o *Options) Check() error {
	switch {
	case (o.TLSCert == "") != (o.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key must be given together")
	case o.Drain < 0:
		return errors.New("--drain is negative")
	case o.MissionFromVariable && o.TLSCert != "":
		return errors.New("CAIN_MISSION is set, so this gateway would ask for no credential; unset it, or pass --mission to act as the agent")
	case o.Listen == "":
		return nil
	}
	host, _, err := net.SplitHostPort(o.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen %q is not HOST:PORT", o.Listen)
	case IsLoopback(host):
	case o.Credentials && o.TLSCert == "":
		return fmt.Errorf("--listen %q is not a loopback address, so credentials would cross the network in the clear; pass --tls-cert and --tls-key", o.Listen)
	case !o.Credentials && !o.AllowRemote:
		return fmt.Errorf("--listen %q is %w", o.Listen, ErrNotLoopback)
	}
	return nil
}

// Who says, for the message at the start, as whom callers act.
func (o *Options) Who(mission string) string {
	if o.Credentials {
		return "each caller needs a credential"
	}
	if o.MissionFromVariable {
		mission += " (from CAIN_MISSION)"
	}
	return "whoever connects acts as the agent, in mission " + mission
}

// IsLoopback reports whether a host, without its port, can only be this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
