package hook

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// answerLifetime is how long after one hook the other may start, and still be for the same call.
	answerLifetime = 30 * time.Second
	// answerFileLifetime is longer than any hook may wait with its file locked.
	answerFileLifetime = 2 * time.Hour
)

// A Denial is the whole text that tells a model why its call was denied.
type Denial string

func (d Denial) Error() string { return string(d) }

// Once runs decide, unless CAIN's other hook has just decided the same call, and then gives that answer.
// decide returns "" to allow the call.
//
// Cursor and Copilot CLI run the hook in Claude Code's settings as well as their own. Neither hook can
// leave the call to the other, which the host may not have loaded. So the first to run decides and leaves
// its answer in a file, which the other uses up. If the file fails, each decides for itself.
func (g *Governor) Once(ctx context.Context, e *Event, decide func() Denial) Denial {
	answers, err := g.answers()
	if e.host.recognizes == nil || err != nil || os.MkdirAll(answers.dir, 0o700) != nil {
		return decide()
	}
	file, err := os.OpenFile(filepath.Join(answers.dir, g.answerKey(e)), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return decide()
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX) != nil {
		return decide()
	}
	if ctx.Err() != nil { // the host has its answer, so no approval is to be used up
		return Denial(context.Cause(ctx).Error())
	}
	info, statErr := file.Stat()
	text, readErr := io.ReadAll(file)
	if file.Truncate(0) != nil {
		return decide()
	}
	// The final NUL shows that the file was written in full.
	answer, whole := strings.CutSuffix(string(text), "\x00")
	by, denial, _ := strings.Cut(answer, "\n")
	if statErr == nil && readErr == nil && whole && by != e.hook.Name && time.Since(info.ModTime()).Abs() < answerLifetime {
		return Denial(denial)
	}
	decided := decide()
	_, _ = file.WriteAt([]byte(e.hook.Name+"\n"+string(decided)+"\x00"), 0)
	return decided
}

func (g *Governor) answers() (openCalls, error) {
	calls, err := g.calls()
	return openCalls{calls.dir + "-answers"}, err
}

func (g *Governor) answerKey(e *Event) string {
	return "answer" + g.sessionKey(e) + key(e.callID, e.dir, e.tool, e.canonicalInput())
}

// forgetAnswers removes the answer to a call that has ended. After a turn, it removes the session's and all old ones.
func (g *Governor) forgetAnswers(e *Event) {
	answers, err := g.answers()
	if e.host.recognizes == nil || err != nil {
		return
	}
	if e.phase == after || e.phase == afterFailure {
		answers.remove(g.answerKey(e))
		return
	}
	session := g.sessionKey(e)
	for _, name := range answers.find("") {
		info, err := os.Stat(filepath.Join(answers.dir, name))
		if strings.Contains(name, session) || err == nil && time.Since(info.ModTime()) > answerFileLifetime {
			answers.remove(name)
		}
	}
}
