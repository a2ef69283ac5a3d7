package app

import (
	"bufio"
	"strings"
)

// Interactive reports whether standard input is a terminal.
func (a *App) Interactive() bool { return isTerminal(a.Stdin) }

// Confirm asks a question on the terminal and returns nil only for a yes.
// Without a terminal it points to --yes, which the calling command must offer.
func (a *App) Confirm(question string) error { return a.ConfirmOrShow(question, "", nil) }

// ConfirmOrShow is Confirm with a third answer, "?", which calls show and asks again. what names what that shows.
func (a *App) ConfirmOrShow(question, what string, show func()) error {
	if !a.Interactive() {
		return Usagef("this needs confirmation, and standard input is not a terminal").WithHint("pass --yes to confirm")
	}
	if show != nil {
		question += " (? shows " + what + ")"
	}
	for input := bufio.NewReader(a.Stdin); ; show() {
		a.Notef("%s [y/N] ", Bold.Of(question))
		answer, err := input.ReadString('\n')
		switch answer = strings.ToLower(strings.TrimSpace(answer)); {
		case err == nil && (answer == "y" || answer == "yes"):
			return nil
		case err != nil || answer != "?" || show == nil:
			return Failf("not confirmed, so nothing was done")
		}
	}
}
