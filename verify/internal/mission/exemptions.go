package mission

import (
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
)

func exemptsCommand(text string) bool {
	return strings.HasPrefix(text, "command:") || strings.HasPrefix(text, "line:")
}

// ExemptsCommands reports whether the contract has an exemption that only the leader can match.
func (c *Contract) ExemptsCommands() bool { return slices.ContainsFunc(c.Exemptions, exemptsCommand) }

// ExemptsCommand reports whether text is one of those.
func (c *Contract) ExemptsCommand(text string) bool {
	_, found := slices.BinarySearch(c.Exemptions, text)
	return found && exemptsCommand(text)
}

// ExemptionOf returns the first exemption that has all of p, or "".
func (c *Contract) ExemptionOf(p Pattern) string {
	if !c.ExemptScope.Covers(p) {
		return ""
	}
	for _, text := range c.Exemptions {
		if pattern, isResource := strings.CutPrefix(text, "resource:"); isResource {
			if one, _ := ParseScope([]string{pattern}); one.Covers(p) {
				return text
			}
		}
	}
	return ""
}

func (c *Contract) parseExemptions() (err error) {
	if !isSet(c.Exemptions) {
		return failure.Contract.Errorf("exemptions is not a sorted set")
	}
	var patterns []string
	for _, text := range c.Exemptions {
		if pattern, isResource := strings.CutPrefix(text, "resource:"); isResource {
			patterns = append(patterns, pattern)
		} else if !exemptsCommand(text) {
			return failure.Contract.Errorf("%q is not an exemption", text)
		}
	}
	c.ExemptScope, err = ParseScope(patterns)
	return err
}
