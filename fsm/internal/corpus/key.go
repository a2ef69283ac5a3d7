package corpus

import (
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// HistoryKey says whose History an action shares: that of its class, effects and
// programs, where a tool's program is its resource. A compound line has its own,
// so that "ls; rm x" doesn't teach that ls deletes. An opaque action is like no
// other, and has the key "", which has no history.
func HistoryKey(class, resource string, a *forecast.Assessment) string {
	if a.Opaque {
		return ""
	}
	programs := a.Programs
	if class == contract.ClassTool {
		programs = []string{resource}
	}
	key := class + "\n" + strings.Join(a.Effects, " ") + "\n" + strings.Join(programs, "\n")
	if len(key) > maxPlainKey {
		return contract.Digest([]byte(key))
	}
	return key
}

// maxPlainKey is less than the length of a digest.
const maxPlainKey = 64

// HashedKey returns a history key in a form that names no program.
func HashedKey(key string) string {
	if key == "" || len(key) > maxPlainKey {
		return key
	}
	return contract.Digest([]byte(key))
}

// HashKeys moves each history to its HashedKey.
func (c *Corpus) HashKeys() {
	hashed := make(map[string]*history, len(c.Histories))
	for key, h := range c.Histories {
		hashed[HashedKey(key)] = h
	}
	c.Histories = hashed
}
