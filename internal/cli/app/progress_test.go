package app_test

import (
	"bufio"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/cain42/cain/internal/cli/app"
)

func TestProgressIsDrawnOnlyOnATerminal(t *testing.T) {
	work := func(a *app.App) {
		update, erase := a.Progress("exporting")
		update(1, 30)
		erase()
		a.Notef("\n")
	}
	var piped strings.Builder
	if work(&app.App{Stderr: &piped}); piped.String() != "\n" {
		t.Errorf("a pipe got %q", piped.String())
	}

	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	defer terminal.Close()
	work(&app.App{Stderr: terminal})
	if line, err := bufio.NewReader(screen).ReadString('\n'); err != nil || !strings.Contains(line, "exporting") || !strings.Contains(line, "/30") {
		t.Errorf("a terminal got %q, %v", line, err)
	}
}
