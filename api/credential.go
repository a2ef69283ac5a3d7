package api

import (
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
)

// CredentialResult is the result of a delegation.create that asks for a credential.
type CredentialResult struct {
	// Name is the full name; see CredentialName.
	Name string `json:"name"`
	// Executor is the one that was asked for, or else the delegator's.
	Executor string `json:"executor,omitzero"`
}

// CredentialName returns a credential's full name, such as "ticket~17": the name that was asked for,
// and the tenant_seq of the record that created it. No other name has a "~".
func CredentialName(name string, seq int64) string { return name + "~" + strconv.FormatInt(seq, 10) }

// CutCredentialName returns the name that a credential was asked for with, and whether full is a credential's name.
func CutCredentialName(full string) (name string, ok bool) {
	name, number, _ := strings.Cut(full, "~")
	seq, err := strconv.ParseInt(number, 10, 64)
	return name, err == nil && seq > 0 && contract.ValidName(name) && CredentialName(name, seq) == full
}
