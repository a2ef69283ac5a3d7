package app

import (
	"bufio"
	"strings"
)

// Interactive reports whether standard input is a terminal.
func (a *App) Interactive() bool { return isTerminal(a.Stdin) }

// Confirm asks a question on the terminal and returns nil only for a yes.
// Without a terminal it points to --yes, which the calling command must offer.
func (a *App) Confirm(question string) error {
	if !a.Interactive() {
		return Usagef("this needs confirmation, and standard input is not a terminal").WithHint("pass --yes to confirm")
	}
	a.Notef("%s [y/N] ", Bold.Of(question))
	answer, err := bufio.NewReader(a.Stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); err == nil && (answer == "y" || answer == "yes") {
		return nil
	}
	return Failf("not confirmed, so nothing was done")
}
