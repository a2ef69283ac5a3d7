package hook

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"

	"github.com/cain42/cain/internal/enforce/permit"
)

const noticeTitle = "CAIN: a call needs approval"

// noticeInterval keeps an agent from flooding the desktop through the supervisor of its run.
const noticeInterval = 2 * time.Second

var lastNotice atomic.Int64

// RaiseNotice tells the desktop of a request. It does not wait for the program, and a machine without one gets no notice.
func RaiseNotice(p *permit.Pending) {
	if slices.Contains([]string{"off", "0", "false", "no"}, strings.ToLower(strings.TrimSpace(os.Getenv("CAIN_DESKTOP_NOTICE")))) {
		return
	}
	if last, now := lastNotice.Load(), time.Now().UnixMilli(); now-last < noticeInterval.Milliseconds() || !lastNotice.CompareAndSwap(last, now) {
		return
	}
	argv := noticeCommand(runtime.GOOS, p)
	// Its streams are /dev/null, because the host waits until the hook's are closed.
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() == nil {
		go func() { _ = cmd.Wait() }() // a supervisor lives on, and would collect zombies
	}
}

func noticeCommand(system string, p *permit.Pending) []string {
	body := "Wants: " + printable(p.Summary) + "\n" + printable(p.Why) + "\nAnswer with: cainctl approvals watch"
	if system == "darwin" {
		return []string{"osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
			noticeTitle, body}
	}
	// The body may have markup, and notify-send expands backslashes in it first, so "\074" would be "<".
	body = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`).Replace(body)
	return []string{"notify-send", "--app-name=CAIN", "--", noticeTitle, body}
}

// printable makes one short line of text.
func printable(text string) string {
	const width = 240
	short := fmt.Sprintf("%.*s", width, text)
	if short != text {
		short += "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, short)
}
