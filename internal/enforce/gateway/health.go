package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

const (
	healthInterval = time.Second
	healthTimeout  = 2 * time.Second
)

// health asks the cluster at most once in healthInterval, however many ask the gateway.
type health struct {
	cluster *client.Client
	keyless bool

	mu        sync.Mutex
	checkedAt time.Time
	last      string
}

// problem returns why the gateway cannot get decisions, in words that name nothing, or "".
func (h *health) problem() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.checkedAt) < healthInterval {
		return h.last
	}
	ctx, cancel := context.WithTimeout(context.Background(), healthTimeout)
	defer cancel()
	// A node answers a read, or says that it does not know the key, only after it has heard from a majority.
	_, err := h.cluster.Tenant(ctx)
	switch code := client.CodeOf(err); {
	case err == nil, code == api.CodeRateLimited, code == api.CodeUnknownKey && h.keyless:
		h.last = ""
	case code == api.CodeUnavailable, code == "":
		h.last = "the cluster is unavailable"
	default:
		h.last = "the cluster refuses the gateway's key"
	}
	h.checkedAt = time.Now()
	return h.last
}
