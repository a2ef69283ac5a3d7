package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cain42/cain/internal/util/watch"
)

// A gateway is one 'cainctl llm', across all restarts of its process.
type gateway struct {
	id, address string
	binary      string
	args, env   []string
	log         *os.File
	violations  *violations
	// forwarded counts its calls that the provider is answering.
	forwarded atomic.Int64

	mu      sync.Mutex
	cmd     *exec.Cmd
	exited  chan struct{}
	mayExit bool
}

func (g *gateway) String() string { return g.id }

// start returns once the gateway is healthy. It exits at once if it cannot reach the cluster, so that may take several processes.
func (g *gateway) start(ctx context.Context) error {
	return retry(ctx, g.id+" to start", func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.cmd == nil {
			return errors.Join(g.spawn(), errors.New("its process keeps exiting; see "+g.log.Name()))
		}
		err := g.health(ctx)
		g.mayExit = err != nil
		return err
	})
}

// spawn starts the process. The caller holds g.mu.
func (g *gateway) spawn() error {
	cmd, exited := exec.Command(g.binary, g.args...), make(chan struct{})
	cmd.Env, cmd.Stderr = g.env, g.log
	if err := cmd.Start(); err != nil {
		return err
	}
	g.cmd, g.exited, g.mayExit = cmd, exited, true
	go func() {
		defer close(exited)
		status := cmd.Wait()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.cmd = nil; !g.mayExit {
			g.violations.fatalf(checkStopped, "%s (%v); see %s", g, status, g.log.Name())
		}
	}()
	return nil
}

func (g *gateway) health(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+g.address+"/healthz", nil)))
	if err != nil {
		return err
	}
	if answer.Body.Close(); answer.StatusCode != http.StatusOK {
		return fmt.Errorf("/healthz answers %s", answer.Status)
	}
	return nil
}

// signal sends a signal that ends the process, and returns a channel that is closed once it has.
func (g *gateway) signal(signal syscall.Signal) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.mayExit = true; g.cmd == nil {
		g.exited = make(chan struct{})
		close(g.exited)
	} else {
		_ = g.cmd.Process.Signal(signal) // it fails only for one that has exited
	}
	return g.exited
}

var killGatewayFault = fault{"kill-gateway", classBenign, (*injection).killGateway}

// killGateway kills a gateway that has calls at the provider, and now and then all three.
func (in *injection) killGateway() (err error) {
	victims := in.gateways
	if i := in.random.IntN(len(victims)); in.random.IntN(5) > 0 {
		victims = victims[i : i+1]
	}
	var calls int64
	if err := await(in.ctx, "a call to interrupt", func() bool {
		for _, g := range victims {
			calls += g.forwarded.Load()
		}
		return calls > 0
	}); err != nil {
		return err
	}
	in.describef("%v, with %d calls at the provider", victims, calls)
	for _, g := range victims {
		<-g.signal(syscall.SIGKILL)
	}
	watch.Sleep(in.ctx, in.duration/2)
	for _, g := range victims {
		err = errors.Join(err, g.start(in.ctx))
	}
	return err
}
