package hook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
)

// messageInterval is the least time between two messages about a mission.
const messageInterval = 24 * time.Hour

// Remind shows the user what message returns, unless that is "". It does so between turns, so that no call
// waits for it, and once a day at most. Cursor and Copilot CLI have no field for a message to the user alone.
func (g *Governor) Remind(e *Event, stdout io.Writer, message func() string) error {
	if e.phase != betweenTurns || e.host != Claude && e.host != Codex && e.host != Gemini {
		return nil
	}
	calls, err := g.calls()
	if err != nil {
		return err
	}
	mark := filepath.Join(calls.dir+"-reminded", key(g.Agent.Cluster(), g.Identity, g.Mission)[1:])
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()).Abs() < messageInterval {
		return nil
	}
	text := message()
	if text == "" {
		return nil
	}
	answer, err := json.Marshal(map[string]string{"systemMessage": text})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, []byte(text), 0o600)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "%s\n", answer)
	return err
}
