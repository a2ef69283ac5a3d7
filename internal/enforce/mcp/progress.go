package mcp

import (
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// DefaultWait ends before the 60 s at which clients give up. Many do so whatever progress they see.
	DefaultWait = 50 * time.Second

	progressInterval = 5 * time.Second
	// A token's progress must increase with each notice. The gateway counts in steps this
	// small, so that the server's own notices can follow unchanged.
	stepsPerUnit = 1e6
)

// showProgress tells the client that its call waits, now and then at intervals, if the
// call has a progress token. No notice follows the return of stop.
func (t *table) showProgress(r *request, text string, write func(notice []byte)) (stop func()) {
	if r.progressToken == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for r.ended.Err() == nil {
			t.mu.Lock()
			r.notices++
			params := map[string]any{"progressToken": r.progressToken, "progress": r.progress(), "message": text}
			t.mu.Unlock()
			write(encode(map[string]any{"method": methodProgress, "params": params}))
			select {
			case <-stopped:
				return
			case <-time.After(progressInterval):
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})
}

// progress is the value in the gateway's last notice.
func (r *request) progress() float64 { return float64(r.notices) / stepsPerUnit }

// progressToken returns nil unless the message has a valid one.
func (m *message) progressToken() jsontext.Value {
	token := m.meta()["progressToken"]
	if _, ok := idKey(token); !ok {
		return nil
	}
	return token
}

// wouldGoBack reports whether a server's progress notice is behind one of the gateway's, as one of 0 is.
func (t *table) wouldGoBack(from origin, params object) bool {
	var progress float64
	token, ok := idKey(params["progressToken"])
	if !ok || json.Unmarshal(params["progress"], &progress) != nil || progress >= 1 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, requests := range []map[key]*request{t.requests, t.tasks} {
		for _, r := range requests {
			if r.notices == 0 || r.scope != from.scope || r.ended.Err() != nil {
				continue
			}
			if own, _ := idKey(r.progressToken); own == token {
				return progress <= r.progress()
			}
		}
	}
	return false
}
