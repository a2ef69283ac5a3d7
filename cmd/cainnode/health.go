package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/signing/pki"
)

const healthTimeout = 5 * time.Second

func newHealth() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health [--config FILE]",
		Short: "Ask the node on this machine whether it is ready",
		Long: `Ask the node's own /readyz, and exit with status 0 if it is ready, or else 1.

The node is found by the same file, environment and flags as 'cainnode run'.`,
		Example: "  cainnode health --config cluster/n1/node.yaml",
		Args:    cobra.NoArgs,
	}
	load := addSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := load()
		if err == nil {
			err = askReady(cmd.Context(), config)
		}
		if err != nil {
			return failure{err} // for a bad configuration too: Docker reserves status 2
		}
		fmt.Fprintln(cmd.OutOrStdout(), "ready")
		return nil
	}
	return cmd
}

func askReady(ctx context.Context, config *clusterdir.NodeConfig) error {
	host, port, err := net.SplitHostPort(config.API)
	if err != nil {
		return err
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	scheme, transport := "http://", &http.Transport{DisableKeepAlives: true}
	if config.TLS.APITLS {
		scheme = "https://"
		if transport.TLSClientConfig, err = trustOwn(config.TLS); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+net.JoinHostPort(host, port)+"/readyz", nil)
	if err != nil {
		return err
	}
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("ask %s: %w", request.URL, err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(answer.Body, 300))
		return fmt.Errorf("not ready: status %d: %q", answer.StatusCode, bytes.TrimSpace(why))
	}
	return nil
}

// trustOwn accepts the node's own API certificate, which an operator may have
// from another CA, and without a loopback name.
func trustOwn(files pki.Files) (*tls.Config, error) {
	roots, err := pki.Pool(files.CA, files.APICert)
	if err != nil {
		return nil, err
	}
	hosts, err := pki.Hosts(files.APICert)
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%s names no host", files.APICert)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: hosts[0]}, nil
}
