package hook

import (
	"bytes"
	"fmt"

	"github.com/tailscale/hujson"
)

// MaxSettingsDepth is how deeply the values of a host's settings may be nested.
const MaxSettingsDepth = 100

// ErrSettingsTooDeep reports settings that are past MaxSettingsDepth.
var ErrSettingsTooDeep = fmt.Errorf("it is nested more than %d levels deep", MaxSettingsDepth)

// ParseSettings reads JSON with comments and trailing commas. The library has no limit on
// nesting, and a stack that overflows ends the process, so the depth is counted first.
func ParseSettings(text []byte) (hujson.Value, error) {
	if nesting(text) > MaxSettingsDepth {
		return hujson.Value{}, ErrSettingsTooDeep
	}
	return hujson.Parse(text)
}

// nesting returns the greatest depth of the brackets outside strings and comments.
func nesting(text []byte) (deepest int) {
	for depth := 0; len(text) > 0; {
		c := text[0]
		switch text = text[1:]; {
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		case c == '/' && bytes.HasPrefix(text, []byte("/")):
			_, text, _ = bytes.Cut(text, []byte("\n"))
		case c == '/' && bytes.HasPrefix(text, []byte("*")):
			_, text, _ = bytes.Cut(text[1:], []byte("*/"))
		case c == '"':
			end := 0
			for ; end < len(text) && text[end] != '"'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
			text = text[min(end+1, len(text)):]
		}
	}
	return deepest
}
