package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/signing/pki"
)

const (
	// These are docker-compose.yml's.
	gatewayService     = "gateway"
	defaultGatewayPort = 7420
	gatewayExecutor    = "executor"
)

// gateway starts the model gateway beside a running cluster, or starts it anew with a new
// certificate and today's environment.
func (p *project) gateway(ctx context.Context, port int) error {
	if err := p.loadTopology(); err != nil {
		return err
	}
	if p.gatewayPort = cmp.Or(port, defaultGatewayPort); p.gatewayPort < 1 || p.gatewayPort > 65535 {
		return errors.New("GATEWAY_PORT must be between 1 and 65535")
	}
	if !clusterdir.Exists(p.dir) {
		return fmt.Errorf("there is no cluster in %s; start one with 'make up'", p.dir)
	}
	profile, err := client.LoadProfile(p.dir)
	if err != nil {
		return err
	}
	if err := p.writeGatewayFolder(profile); err != nil {
		return err
	}
	if err := p.compose("up", "--no-start", "--force-recreate", gatewayService); err != nil {
		return err
	}
	if err := p.moveToVolume(gatewayService); err != nil {
		return err
	}
	if err := p.compose("up", "--detach", gatewayService); err != nil {
		return err
	}
	url, ca := "https://127.0.0.1:"+strconv.Itoa(p.gatewayPort), filepath.Join(p.dir, profile.CA)
	if err := awaitHealth(ctx, url, ca); err != nil {
		return errors.Join(err, p.compose("logs", "--tail", "20", gatewayService))
	}
	fmt.Printf("The model gateway is healthy at %s, with a certificate from the CA in\n%s. Give each agent:\n\n"+
		"  the base URL  %[1]s/openai/v1, %[1]s/anthropic or %[1]s/gemini\n"+
		"  as API key    what 'bin/cainctl delegation create NAME --mission M --credential --executor %[3]s' prints\n", url, ca, gatewayExecutor)
	return nil
}

// writeGatewayFolder gathers a profile whose only key is the executor's, and a certificate.
func (p *project) writeGatewayFolder(profile *client.Profile) error {
	folder := filepath.Join(p.dir, gatewayService)
	if err := os.MkdirAll(filepath.Join(folder, "keys"), 0o700); err != nil {
		return err
	}
	own := client.Profile{Cluster: profile.Cluster, Tenant: profile.Tenant, CA: profile.CA}
	for _, id := range p.topology.ids() {
		own.Endpoints = append(own.Endpoints, "https://"+id+":7400")
	}
	text, err := json.Marshal(own)
	if err != nil {
		return err
	}
	if err := os.WriteFile(clusterdir.ProfilePath(folder), text, 0o600); err != nil {
		return err
	}
	for _, name := range []string{"trust.json", profile.CA, filepath.Join("keys", gatewayExecutor)} {
		text, err := os.ReadFile(filepath.Join(p.dir, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o600); err != nil {
			return err
		}
	}
	authority, err := clusterdir.LoadAuthority(p.dir)
	if err != nil {
		return err
	}
	pair, err := authority.API(gatewayService, []string{gatewayService})
	if err != nil {
		return err
	}
	return pair.Write(filepath.Join(folder, "tls.pem"), filepath.Join(folder, "tls.key"))
}

func trusting(caPath string) (*http.Client, error) {
	roots, err := pki.Pool(caPath)
	return &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, err
}

func awaitHealth(ctx context.Context, url, caPath string) error {
	web, err := trusting(caPath)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/healthz", nil)
	if err != nil {
		return err
	}
	const wait = 30 * time.Second
	for deadline := time.Now().Add(wait); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		if reply, err := web.Do(req); err == nil {
			if reply.Body.Close(); reply.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
	return fmt.Errorf("the gateway is not healthy after %v; its log is above", wait)
}
