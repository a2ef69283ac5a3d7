package console

import (
	"slices"

	"github.com/cain42/cain/internal/cli/app"
)

// A command is a cainctl command line, for a person to copy into bash or zsh.
type command struct {
	Label string `json:"label"`
	Line  string `json:"line"`
}

func (s *Server) command(label string, args ...string) command {
	line := "cainctl"
	for _, arg := range slices.Concat(args, s.config.Flags) {
		line += " " + app.ShellWord(arg)
	}
	return command{label, line}
}
