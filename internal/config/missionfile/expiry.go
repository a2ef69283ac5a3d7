package missionfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/lazy"
)

const (
	defaultLifetimeMS = 8 * 3600e3
	maxLifetimeMS     = 100 * 365 * 24 * 3600e3
)

type expiry struct{ at, lifetimeMS int64 }

var relativeExpiry = lazy.Regexp(`(?i)^(?:in |\+)?((?:[0-9][0-9_,.]*\p{Zs}*[a-z]+\p{Zs}*)+)$`)

func (r *reader) readExpiry() {
	e := yamlfile.Value(either(r.fields, "expires", "expires_at"), parseExpiry, expiry{lifetimeMS: defaultLifetimeMS})
	r.mission.ExpiresAt, r.LifetimeMS = e.at, e.lifetimeMS
}

func parseExpiry(text string) (expiry, error) {
	if strings.EqualFold(text, "never") || strings.EqualFold(text, "unlimited") || text == fmt.Sprint(contract.Unlimited) {
		return expiry{at: contract.Unlimited}, nil
	}
	match := relativeExpiry().FindStringSubmatch(text)
	if match == nil {
		at, err := yamlfile.ParseTime(text)
		if err != nil {
			err = fmt.Errorf("%w (a duration such as 8h, or never, is fine too)", err)
		}
		return expiry{at: at}, err
	}
	ms, err := yamlfile.ParseDuration(match[1])
	if err == nil && (ms == 0 || ms%1000 != 0 || ms > maxLifetimeMS) {
		err = errors.New("is not a whole number of seconds between 1s and 100 years")
	}
	return expiry{lifetimeMS: ms}, err
}

// Mission returns the contract as of now, in Unix milliseconds. installed is
// the version that it would replace. If that one's expiry came from the same
// relative expiry, it is kept; pass nil to count from now.
//
// A contract stores only the absolute time, and the file may be applied again from a
// machine that has no record of the first time. So the time's millisecond digits carry a
// tag that is derived from the duration. If two durations share a tag, the earlier time
// wins, so a collision never extends a mission.
func (f *File) Mission(now int64, installed *contract.Mission) contract.Mission {
	m := f.mission
	if f.LifetimeMS == 0 {
		return m
	}
	// The modulus is a prime, so that round durations get different tags.
	tag := 1 + f.LifetimeMS/1000%997
	end := now + f.LifetimeMS
	m.ExpiresAt = end - (end-tag)%1000
	if installed != nil && installed.ExpiresAt%1000 == tag {
		m.ExpiresAt = min(m.ExpiresAt, installed.ExpiresAt)
	}
	return m
}

// ID returns the mission's id.
func (f *File) ID() string { return f.mission.MissionID }
