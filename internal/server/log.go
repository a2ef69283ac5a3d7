package server

import (
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// repeatInterval is how often one warning or error may be logged. Raft repeats
// itself many times a second about a peer that is down.
const repeatInterval = 5 * time.Second

// newLogger returns the logger for node id.
func newLogger(output io.Writer, id string, level hclog.Level, json bool) hclog.Logger {
	var mu sync.Mutex
	logged := map[string]time.Time{}
	return hclog.New(&hclog.LoggerOptions{
		Name:       id,
		Level:      level,
		Output:     output,
		JSONFormat: json,
		Exclude: func(severity hclog.Level, message string, _ ...any) bool {
			if severity < hclog.Warn || level < hclog.Info {
				return false
			}
			mu.Lock()
			defer mu.Unlock()
			for old, at := range logged {
				if time.Since(at) >= repeatInterval {
					delete(logged, old)
				}
			}
			_, repeated := logged[message]
			if !repeated {
				logged[message] = time.Now()
			}
			return repeated
		},
	})
}
