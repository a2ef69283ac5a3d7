package main

import (
	"context"
	"fmt"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

// waitTimeout is how long anything may take, on a busy machine and with Raft's
// retries backed off to their ten seconds.
const waitTimeout = 45 * time.Second

const pollInterval = 10 * time.Millisecond

// within reports whether done comes true before limit.
func within(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) || !watch.Sleep(ctx, pollInterval) {
			return false
		}
	}
	return true
}

func await(ctx context.Context, what string, done func() bool) error {
	if !within(ctx, waitTimeout, done) {
		return fmt.Errorf("timed out waiting for %s", what)
	}
	return nil
}

// retry is await for something that says why it failed.
func retry(ctx context.Context, what string, try func() error) (err error) {
	if timeoutErr := await(ctx, what, func() bool { err = try(); return err == nil }); timeoutErr != nil {
		return fmt.Errorf("%w: %w", timeoutErr, err)
	}
	return nil
}
