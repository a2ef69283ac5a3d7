package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// guardInterval is how often the guards are checked in any case, since inotify has limits and misses a replaced folder above.
const guardInterval = time.Second

// KeepGuards mounts an unreadable or read-only path again when something outside has replaced it, upon which the
// kernel drops its mount. It then calls replaced. It returns when ctx or the sandbox ends, or with the reason why a path stays open.
func (n *Namespaces) KeepGuards(ctx context.Context, replaced func(path string)) error {
	var guards []mount
	for _, m := range n.view.guards {
		if m.kind != launch.Pin {
			guards = append(guards, m)
		}
	}
	created := n.watchNames(ctx, guards)
	ticker := time.NewTicker(guardInterval)
	defer ticker.Stop()
	for {
		for _, m := range guards {
			if !n.isBare(m.target) {
				continue
			}
			_, err := n.ask(nil, append([]string{launch.Guard}, n.view.guardWords(m)...)...)
			if errors.Is(err, errEnded) {
				return nil
			} else if err != nil && !errors.Is(err, unix.ENOENT) { // it may have been replaced once more
				return fmt.Errorf("%q was replaced from outside, and cannot be protected again: %w", m.target, err)
			}
			replaced(m.target)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-created:
		case <-ticker.C:
		}
	}
}

// isBare reports whether a path inside exists and has no mount on it. Comparing inode numbers would not do, since they are reused.
func (n *Namespaces) isBare(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests < 0 {
		return false
	}
	fd, err := unix.Openat2(int(n.root.Fd()), "."+name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var stat unix.Statx_t
	return unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0
}

// watchNames returns a channel that has a value after a guarded name may have been given to another file.
func (n *Namespaces) watchNames(ctx context.Context, guards []mount) <-chan struct{} {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	names := map[string]bool{}
	n.mu.Lock()
	for _, m := range guards {
		if names[path.Base(m.target)] = true; n.requests >= 0 {
			_, _ = unix.InotifyAddWatch(fd, n.hostPath(path.Dir(m.target)), unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR)
		}
	}
	n.mu.Unlock()
	events, created := os.NewFile(uintptr(fd), "inotify"), make(chan struct{}, 1)
	context.AfterFunc(ctx, func() { events.Close() })
	go func() {
		for buffer := make([]byte, 16<<10); ; {
			size, err := events.Read(buffer)
			if err != nil {
				return
			}
			// An event's name has a zero byte on each side: before it, the high byte of its length, on the little-endian machines that can isolate.
			for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
				if names[name] && len(created) == 0 {
					created <- struct{}{}
				}
			}
		}
	}()
	return created
}
