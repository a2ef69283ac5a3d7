package permit

import (
	"slices"
	"strings"
)

// MarkPrefix starts the variable by which exec finds a command's processes.
const MarkPrefix = "CAIN_RUN_"

// WithoutCredentials removes from a governed program's environment the variables that
// give access to a key. The marks of enclosing runs stay, so that those can still stop
// it.
func WithoutCredentials(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "SSH_AUTH_SOCK" || name == "SSH_AGENT_PID" || strings.HasPrefix(name, "CAIN_") && !strings.HasPrefix(name, MarkPrefix)
	})
}
