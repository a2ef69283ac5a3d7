package contract

import "strings"

// ValidName reports whether s can name a tenant, identity, mission, step, fact
// or class: [a-z0-9][a-z0-9._-]{0,63}.
func ValidName(s string) bool {
	if s == "" || len(s) > 64 {
		return false
	}
	for i := range len(s) {
		c := s[i]
		punctuation := i > 0 && (c == '.' || c == '_' || c == '-')
		if !isLowerOrDigit(c) && !punctuation {
			return false
		}
	}
	return true
}

// ValidDigest reports whether s is "sha256:" and 64 lower-case hex digits.
func ValidDigest(s string) bool {
	digits, ok := strings.CutPrefix(s, "sha256:")
	return ok && len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
}

func isLowerOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

// The built-in action classes. Any other name is the user's own class.
const (
	ClassExec           = "exec"
	ClassFileRead       = "file.read"
	ClassFileWrite      = "file.write"
	ClassHTTP           = "http"
	ClassTool           = "tool"
	ClassMemoryRead     = "memory.read"
	ClassMemoryWrite    = "memory.write"
	ClassEvidenceAppend = "evidence.append"
)

// The classes of a call to a model, whose resource is ModelPrefix and "PROVIDER/MODEL".
// Under rules version 1, and on any other resource, they are the user's own.
const (
	ClassModelCall      = "model.call"
	ClassModelUnbounded = "model.unbounded" // a call whose cost has no known bound
	ModelPrefix         = "model:"
)

// IsModelClass reports whether class is ClassModelCall or ClassModelUnbounded.
func IsModelClass(class string) bool { return class == ClassModelCall || class == ClassModelUnbounded }

// Classes lists the action classes that are built in under every rules version.
func Classes() []string {
	return []string{ClassExec, ClassFileRead, ClassFileWrite, ClassHTTP, ClassTool, ClassMemoryRead, ClassMemoryWrite, ClassEvidenceAppend}
}

// The effects that an action can have.
const (
	EffectDelete      = "delete"
	EffectInterpreter = "interpreter"
	EffectNetwork     = "network"
	EffectPrivilege   = "privilege"
	EffectProcess     = "process"
	EffectRead        = "read"
	EffectUnknown     = "unknown"
	EffectWrite       = "write"
)

// Effects lists every effect, sorted.
func Effects() []string {
	return []string{EffectDelete, EffectInterpreter, EffectNetwork, EffectPrivilege,
		EffectProcess, EffectRead, EffectUnknown, EffectWrite}
}
