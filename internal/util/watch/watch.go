// Package watch holds a value that goroutines can wait on.
package watch

import (
	"context"
	"sync"
)

// A Value holds the latest T. The zero Value is ready for use.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{} // nil while nobody watches
}

// Get returns the value.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value
}

// Watch returns the value, and a channel that is closed when it next changes.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Set replaces the value.
func (v *Value[T]) Set(value T) {
	v.Update(func(old *T) bool { *old = value; return true })
}

// Update calls change under the lock, and wakes the watchers if it returns true.
func (v *Value[T]) Update(change func(*T) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if change(&v.value) && v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Await returns the first value that it sees for which done is true.
func (v *Value[T]) Await(ctx context.Context, done func(T) bool) (T, error) {
	for {
		value, changed := v.Watch()
		if done(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}
