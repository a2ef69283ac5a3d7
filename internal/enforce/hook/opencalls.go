package hook

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxOpenCalls     = 1024
	openCallLifetime = 24 * time.Hour
	expiredSuffix    = ".lapsed"
)

// openCalls is a private folder with a file for each call that has yet to
// report. The file is named TIME-SESSION-CALL and lists authorization ids.
type openCalls struct{ dir string }

func userCalls() (openCalls, error) {
	base, err := os.UserConfigDir()
	return openCalls{filepath.Join(base, "cain", "hooks")}, err
}

func key(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("-%x", sum[:12])
}

func timestamp(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }

// add also removes the files that are too old, or too many.
func (o openCalls) add(key string, ids []string) error {
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	now := time.Now()
	for i, name := range o.find("") {
		if i >= maxOpenCalls-1 || name < timestamp(now.Add(-openCallLifetime)) {
			o.remove(name)
		}
	}
	return os.WriteFile(filepath.Join(o.dir, timestamp(now)+key+"-"+ids[0]), []byte(strings.Join(ids, "\n")), 0o600)
}

// find lists the files whose names contain key, the newest first.
func (o openCalls) find(key string) (names []string) {
	entries, _ := os.ReadDir(o.dir) // without the folder there are no calls
	for _, entry := range slices.Backward(entries) {
		if strings.Contains(entry.Name(), key) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (o openCalls) ids(name string) []string {
	text, _ := os.ReadFile(filepath.Join(o.dir, name)) // another process may have taken it
	return strings.Fields(string(text))
}

func (o openCalls) remove(name string) bool { return os.Remove(filepath.Join(o.dir, name)) == nil }

// take gives a call's ids to one process only. Of two identical calls it takes the
// later, since the earlier may be one that the user refused.
func (o openCalls) take(key string) []string {
	for _, name := range o.find(key) {
		if ids := o.ids(name); o.remove(name) {
			return ids
		}
	}
	return nil
}

func (o openCalls) markExpired(name string) {
	path := filepath.Join(o.dir, name)
	_ = os.Rename(path, path+expiredSuffix) // its outcome may have just been reported
}
