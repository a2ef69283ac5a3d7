// Package refusal writes the replies of a node that could not decide a command.
// The two differ in what the client may conclude.
package refusal

import "github.com/cain42/cain/api"

// Causes that several parts of the server report.
const (
	NoLeader = "this node cannot reach a leader with a majority"
	Stopped  = "this node has stopped"
)

// Unavailable says that the command was certainly not applied.
func Unavailable(cause string) api.Reply {
	return api.Refusalf(api.CodeUnavailable, "%s, so nothing was done; try again, and check that a majority of the nodes are up", cause)
}

// OutcomeUnknown says that the command may have been applied.
func OutcomeUnknown(cause string) api.Reply {
	return api.Refusalf(api.CodeOutcomeUnknown, "%s, so the command may or may not have been applied; send the same bytes again to find out", cause)
}
