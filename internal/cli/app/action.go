package app

import (
	"strings"
	"time"

	"github.com/cain42/cain/api"
)

// ExitNotFound is a Wrapper's exit code when there is no such program.
const ExitNotFound = 127

// CheckActionFlags checks the --mission, --lease and --wait of a command that runs actions.
func CheckActionFlags(mission string, lease, wait time.Duration) error {
	if err := RequireMission(mission); err != nil {
		return err
	}
	switch {
	case lease < time.Second || lease > api.MaxLeaseMS*time.Millisecond:
		return Usagef("--lease must be between 1s and 24h")
	case wait < 0:
		return Usagef("--wait is negative")
	}
	return nil
}

// RequireMission checks a --mission that cannot be left out.
func RequireMission(id string) error {
	if id == "" {
		return Usagef("no mission is named").WithHint("pass --mission ID, set CAIN_MISSION, or run this in a folder that has a mission; 'cainctl mission list' shows them")
	}
	return CheckName("mission", id)
}

// Pairs reads the NAME=VALUE settings of a repeated flag. With none it returns nil.
func Pairs(flag string, pairs []string) (map[string]string, error) {
	var parsed map[string]string
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if _, repeated := parsed[key]; repeated {
			return nil, Usagef("%s gives %q twice", flag, key)
		}
		if !ok || key == "" {
			return nil, Usagef("%s %q is not of the form name=value", flag, pair)
		}
		if parsed == nil {
			parsed = map[string]string{}
		}
		parsed[key] = value
	}
	return parsed, nil
}
