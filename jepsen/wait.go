package main

import (
	"context"
	"fmt"
	"time"
)

// patience is how long anything may take, on a busy machine and with Raft's
// retries backed off to their ten seconds.
const patience = 45 * time.Second

const pollEvery = 10 * time.Millisecond

// sleep reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// within reports whether done comes true before limit.
func within(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) || !sleep(ctx, pollEvery) {
			return false
		}
	}
	return true
}

func await(ctx context.Context, what string, done func() bool) error {
	if !within(ctx, patience, done) {
		return fmt.Errorf("gave up waiting for %s", what)
	}
	return nil
}

// retry is await for something that says why it failed.
func retry(ctx context.Context, what string, try func() error) (err error) {
	if gaveUp := await(ctx, what, func() bool { err = try(); return err == nil }); gaveUp != nil {
		return fmt.Errorf("%w: %w", gaveUp, err)
	}
	return nil
}
