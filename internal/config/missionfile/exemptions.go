package missionfile

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/shellword"
)

var exemptionKinds = []string{string(contract.ExemptCommand), string(contract.ExemptLine), string(contract.ExemptResource)}

func (r *reader) parseExemption(text string) (string, error) {
	if err := checkVisible(strings.ReplaceAll(text, "\t", " ")); err != nil {
		return "", err
	}
	kind, rest, err := exemptionKind(strings.TrimSpace(text))
	if err != nil {
		return "", err
	}
	if kind == contract.ExemptResource {
		rest, err = r.parsePattern(strings.TrimSpace(rest))
	} else {
		var words []string
		words, err = shellword.Split(rest)
		rest = contract.JoinWords(words)
	}
	if err != nil {
		return "", err
	}
	text = string(kind) + ":" + rest
	return text, contract.CheckExemption(text)
}

// exemptionKind splits an exemption. One without a kind is a resource if it is a path or has a scheme, and otherwise a command.
func exemptionKind(text string) (kind contract.ExemptionKind, rest string, err error) {
	first, _, hasArguments := strings.Cut(text, " ")
	prefix, _, hasPrefix := strings.Cut(first, ":")
	hasPrefix = hasPrefix && !strings.Contains(prefix, "/")
	switch lower := strings.ToLower(prefix); {
	case hasPrefix && slices.Contains(exemptionKinds, lower):
		return contract.ExemptionKind(lower), text[len(prefix)+1:], nil
	case hasPrefix && slices.Contains(selectorKinds, lower):
		return "", "", errors.New("is a selector; an exemption is a command's exact words, or a resource pattern")
	case hasPrefix:
		if near := Misspelt(lower, exemptionKinds); near != "" && lower != "file" {
			return "", "", fmt.Errorf("is not an exemption; did you mean %.100q?", near+text[len(prefix):])
		}
		return contract.ExemptResource, text, nil
	case strings.Contains(first, "/") && (!hasArguments || strings.HasSuffix(text, "/**")):
		return contract.ExemptResource, text, nil
	}
	return contract.ExemptCommand, text, nil
}

// neverExempts says why an exemption changes nothing, or less than it seems to, or returns "".
func neverExempts(m *contract.Mission, text string) string {
	kind, rest, _ := strings.Cut(text, ":")
	if len(m.RequiredApprovals) == 0 {
		return "changes nothing: it applies to required_approvals, which is empty"
	}
	if kind == string(contract.ExemptResource) {
		pattern, _ := contract.ParsePattern("read:" + strings.TrimPrefix(rest, "read:"))
		overlaps := func(text string) bool {
			other, _ := contract.ParsePattern("read:" + strings.TrimPrefix(text, "read:"))
			return pattern.Inside(other) || other.Inside(pattern)
		}
		switch {
		case !slices.ContainsFunc(m.ResourceScope, overlaps):
			return "is not inside resource_scope, which an exemption does not widen; add it there too"
		case slices.Contains(scriptExtensions, path.Ext(rest)):
			return fmt.Sprintf("exempts changes to that file; to exempt running it, start with %q", "command:")
		}
		return ""
	}
	program, _, _ := strings.Cut(rest, " ")
	switch {
	case !slices.Contains(m.AllowedActionClasses, contract.ClassExec):
		return "can never match: it is about command lines, and the class exec is not allowed"
	case slices.ContainsFunc(m.ProhibitedOutcomes, func(p contract.Prohibition) bool { return p.ID == "program:"+program || p.ID == "command:"+rest }):
		return "is also prohibited, and an exemption never waives a prohibition"
	case kind == string(contract.ExemptLine) && slices.Contains(m.Exemptions, string(contract.ExemptCommand)+":"+rest):
		return "adds nothing to the command: exemption with the same words"
	}
	return ""
}

var scriptExtensions = []string{".sh", ".bash", ".zsh"}
