package app

import (
	"context"
	"os"
	"os/signal"
	"strings"

	"github.com/cain42/cain/internal/util/keyboard"
)

// Interactive reports whether standard input is a terminal.
func (a *App) Interactive() bool { return isTerminal(a.Stdin) }

// Attended reports whether a person seems to be running the command: its input and output are both a terminal,
// and it is not asked for JSON. A script that was started from a terminal inherits its input.
func (a *App) Attended() bool { return a.Interactive() && isTerminal(a.Stdout) && !a.JSON }

// Confirm asks a question on the terminal and returns nil only for a yes.
// Without a terminal it points to --yes, which the calling command must offer.
func (a *App) Confirm(question string) error { return a.ConfirmOrShow(question, "", nil) }

// ConfirmOrShow is Confirm, and calls show and asks again when "?" is pressed. what names what that shows.
func (a *App) ConfirmOrShow(question, what string, show func()) error {
	if !a.Interactive() {
		return Usagef("this needs confirmation, and standard input is not a terminal").WithHint("pass --yes to confirm")
	}
	ctx := context.Background()
	if show != nil {
		question += " (? shows " + what + ")"
		restore, err := keyboard.EndLinesAt(a.Stdin.(*os.File), '?')
		if err != nil {
			return err
		}
		defer restore()
		var release func()
		ctx, release = signal.NotifyContext(ctx, os.Interrupt) // so that Ctrl-C restores the terminal
		defer release()
	}
	for shown := false; ; {
		a.Notef("%s [y/N] ", Bold.Of(question))
		line := a.readLine(ctx)
		if shown && line == "\n" { // Enter was pressed after "?", out of habit
			line = a.readLine(ctx)
		}
		switch answer := strings.ToLower(strings.TrimSpace(line)); {
		case strings.HasSuffix(line, "\n") && (answer == "y" || answer == "yes"):
			return nil
		case show == nil || !strings.HasSuffix(answer, "?"):
			return Failf("not confirmed, so nothing was done")
		}
		a.Notef("\n")
		show()
		shown = true
	}
}

// readLine returns one line from the terminal, which delivers no more than that at a time. It is "" if there is none.
func (a *App) readLine(ctx context.Context) string {
	read := make(chan string, 1)
	go func() {
		line := make([]byte, 4096)
		n, _ := a.Stdin.Read(line)
		read <- string(line[:n])
	}()
	select {
	case line := <-read:
		return line
	case <-ctx.Done():
		return ""
	}
}
