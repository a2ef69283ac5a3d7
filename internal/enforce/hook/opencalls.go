package hook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/internal/enforce/permit"
)

const (
	maxOpenCalls     = 1024
	openCallLifetime = 24 * time.Hour
	expiredSuffix    = ".lapsed"
	// runningTime is how long a call that has not reported, in a turn that has not ended, is taken to be running.
	runningTime = 10 * time.Minute
	// These start the lines of a file that are not ids.
	changingMark, overlapMark = "#changing ", "#overlapped"
)

// openCalls is a private folder with a file for each call that has yet to
// report. The file is named TIME-SESSION-CALL, then -WORKSPACE if the call has a restore point,
// and lists authorization ids.
type openCalls struct{ dir string }

// An openCall is what one file says.
type openCall struct {
	ids      []string
	changing permit.Changing
	// overlapped says that another call, or the user between two turns, may have changed the workspace meanwhile.
	overlapped bool
}

func (g *Governor) calls() (openCalls, error) {
	if g.Folder != "" {
		return openCalls{filepath.Join(g.Folder, "hooks")}, nil
	}
	base, err := os.UserConfigDir()
	return openCalls{filepath.Join(base, "cain", "hooks")}, err
}

func key(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("-%x", sum[:12])
}

func timestamp(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }

// add also removes the files that are too old, or too many. began is when the call was first asked for.
func (o openCalls) add(callKey string, ids []string, changing permit.Changing, began time.Time) error {
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	now := time.Now()
	for i, name := range o.find("") {
		if i >= maxOpenCalls-1 || name < timestamp(now.Add(-openCallLifetime)) {
			o.remove(name)
		}
	}
	name, lines := timestamp(now)+callKey, slices.Clone(ids)
	if changing.Root != "" {
		name, lines = name+key(changing.Root), append(lines, fmt.Sprintf("%s%t %q", changingMark, changing.Whole, changing.Root))
	}
	name += "-" + ids[0]
	if err := os.WriteFile(filepath.Join(o.dir, name), []byte(strings.Join(lines, "\n")), 0o600); err != nil || changing.Root == "" {
		return err
	}
	// Of two calls that start together, at least one finds the other's file.
	for _, other := range o.find(key(changing.Root)) {
		if other == name {
			continue
		}
		o.markOverlapped(other)
		if !strings.HasSuffix(other, expiredSuffix) && other > timestamp(now.Add(-runningTime)) {
			o.markOverlapped(name)
		}
	}
	if info, err := os.Stat(o.endMark(changing.Root)); err == nil && info.ModTime().After(began) {
		o.markOverlapped(name)
	}
	return nil
}

func (o openCalls) markOverlapped(name string) {
	if o.read(name).overlapped {
		return
	}
	if file, err := os.OpenFile(filepath.Join(o.dir, name), os.O_WRONLY|os.O_APPEND, 0); err == nil { // or it has just reported
		_, _ = file.WriteString("\n" + overlapMark)
		_ = file.Close()
	}
}

// endMark is a file whose time is when the last call that changed a workspace ended.
func (o openCalls) endMark(root string) string { return filepath.Join(o.dir+"-ended", key(root)[1:]) }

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

func (o openCalls) read(name string) openCall {
	text, _ := os.ReadFile(filepath.Join(o.dir, name)) // another process may have taken it
	call := openCall{overlapped: strings.HasSuffix(name, expiredSuffix)}
	for line := range strings.SplitSeq(string(text), "\n") {
		if rest, ok := strings.CutPrefix(line, changingMark); ok {
			_, _ = fmt.Sscanf(rest, "%t %q", &call.changing.Whole, &call.changing.Root) // if it is damaged, the call is not observed
		} else if line == overlapMark {
			call.overlapped = true
		} else if line != "" {
			call.ids = append(call.ids, line)
		}
	}
	return call
}

func (o openCalls) remove(name string) bool { return os.Remove(filepath.Join(o.dir, name)) == nil }

// take gives a call's ids to one process only. Of two identical calls it takes the
// later, since the earlier may be one that the user refused.
func (o openCalls) take(key string) openCall {
	for _, name := range o.find(key) {
		call := o.read(name)
		if mark, now := o.endMark(call.changing.Root), time.Now(); call.changing.Root != "" {
			// If this fails, a call that is just starting may be observed with this one's last changes.
			_ = errors.Join(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, nil, 0o600), os.Chtimes(mark, now, now))
		}
		if o.remove(name) {
			return call
		}
	}
	return openCall{}
}

func (o openCalls) markExpired(name string) {
	path := filepath.Join(o.dir, name)
	_ = os.Rename(path, path+expiredSuffix) // its outcome may have just been reported
}
