package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/ports"
)

// A proxy is a process between the callers and the mock provider: the gateway, or the bare one.
type proxy struct {
	server
	address string
	client  *http.Client
	release func()
}

// pooledTransport keeps a connection for every caller.
func pooledTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: llmCallers} }

// startProxy adds the address to listen on as the last argument.
func (l llmBench) startProxy(ctx context.Context, name string, env []string, args ...string) (*proxy, error) {
	port, release, err := ports.Reserve(1)
	if err != nil {
		return nil, err
	}
	p := &proxy{address: ports.Address(port), client: &http.Client{Transport: pooledTransport()}, release: release}
	p.server = server{log: filepath.Join(l.out, name+".log"), env: env, args: append(args, p.address)}
	if err = p.start(); err == nil {
		err = retry(ctx, func() error {
			conn, err := net.Dial("tcp", p.address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		p.close()
		return nil, errors.Join(err, errors.New("see "+p.log))
	}
	return p, nil
}

func (p *proxy) close() {
	p.client.CloseIdleConnections()
	p.kill()
	p.release()
}

func (l llmBench) startGateway(ctx context.Context) (*proxy, error) {
	env := []string{"HOME=" + l.cain.dir}
	args := []string{l.program("cainctl"), "llm", "--profile", clusterdir.ProfilePath(l.cain.dir), "--mission", "llm", "--prices", filepath.Join(l.cain.dir, "prices.yaml")}
	for _, provider := range []string{"openai", "anthropic", "gemini"} {
		env = append(env, strings.ToUpper(provider)+"_API_KEY=mock")
		args = append(args, "--upstream", provider+"="+l.upstream)
	}
	return l.startProxy(ctx, "gateway", env, append(args, "--listen")...)
}

func (l llmBench) startBareProxy(ctx context.Context) (*proxy, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return l.startProxy(ctx, "bare-proxy", nil, self, bareProxyCommand, l.upstream)
}

// bareProxyCommand, as its first argument, makes this program the bare proxy.
const bareProxyCommand = "bare-proxy"

func serveBareProxy(upstream, address string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	bare := httputil.NewSingleHostReverseProxy(target)
	bare.Transport = pooledTransport()
	return http.ListenAndServe(address, http.StripPrefix("/openai", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the answer's first byte closes the request's body, and a transport
		// that has yet to read its end then drops the connection.
		_ = http.NewResponseController(w).EnableFullDuplex()
		bare.ServeHTTP(w, r)
	})))
}
