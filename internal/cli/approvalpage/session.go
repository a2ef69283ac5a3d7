package approvalpage

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/contract"
)

const (
	// A cookie would not do, since browsers send it to every port of the host. Authorization is left to proxies.
	sessionHeader = "Cain-Session"

	sessionLifetime       = 8 * time.Hour
	maxSessionsPerPasskey = 8
	challengeLifetime     = 3 * time.Minute
)

// A session lets a browser read one person's requests.
type session struct {
	token   [sha256.Size]byte // its digest
	passkey contract.Key
	until   time.Time
}

// sessions are bounded by passkey, so that nobody's sign-ins end another person's session.
type sessions struct {
	mu   sync.Mutex
	open []session // oldest first
}

func (s *sessions) start(passkey contract.Key, now time.Time) (token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := 0
	for i, old := range slices.Backward(s.open) {
		if old.passkey == passkey {
			own++
		}
		if !now.Before(old.until) || old.passkey == passkey && own >= maxSessionsPerPasskey {
			s.open = slices.Delete(s.open, i, i+1)
		}
	}
	token = rand.Text()
	// Round(0) leaves the wall clock, which goes on during system sleep.
	s.open = append(s.open, session{sha256.Sum256([]byte(token)), passkey, now.Add(sessionLifetime).Round(0)})
	return token
}

func (s *sessions) find(token string, now time.Time) (passkey contract.Key, ok bool) {
	digest := sha256.Sum256([]byte(token))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.open {
		if open.token == digest && now.Before(open.until) {
			return open.passkey, true
		}
	}
	return "", false
}

func (s *sessions) end(token string) {
	digest := sha256.Sum256([]byte(token))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(open session) bool { return open.token == digest })
}

// challenges are for signing in and for creating a passkey. Each is its expiry, a nonce and a MAC,
// so asking for one stores nothing. It is longer than a digest, so its assertion fits no command.
type challenges struct {
	secret []byte

	mu   sync.Mutex
	used map[string]time.Time // until each expires; publicRate bounds their number
}

const challengeDataBytes = 8 + 16

func newChallenges() *challenges {
	return &challenges{secret: []byte(rand.Text()), used: map[string]time.Time{}}
}

func (c *challenges) withMAC(data []byte) []byte {
	mac := hmac.New(sha256.New, c.secret)
	mac.Write(data)
	return mac.Sum(slices.Clone(data))
}

func (c *challenges) issue(now time.Time) []byte {
	data := make([]byte, challengeDataBytes)
	rand.Read(data)
	binary.BigEndian.PutUint64(data, uint64(now.Add(challengeLifetime).Unix())) //nolint:gosec // after 1970
	return c.withMAC(data)
}

// use reports, once only, that a challenge was issued here and has not expired.
func (c *challenges) use(challenge []byte, now time.Time) bool {
	if len(challenge) < challengeDataBytes || !hmac.Equal(challenge, c.withMAC(challenge[:challengeDataBytes])) {
		return false
	}
	until := time.Unix(int64(binary.BigEndian.Uint64(challenge)), 0) //nolint:gosec // written by issue
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, used := c.used[string(challenge)]; used || !now.Before(until) {
		return false
	}
	// The margin is for a caller whose now is a little older than this one.
	maps.DeleteFunc(c.used, func(_ string, expiry time.Time) bool { return now.Sub(expiry) > time.Minute })
	c.used[string(challenge)] = until
	return true
}
