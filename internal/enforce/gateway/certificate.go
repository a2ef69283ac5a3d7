package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const reloadInterval = time.Second

// A certificate is the last good pair that two files held.
type certificate struct {
	certPath, keyPath string
	log               func(line string)

	mu      sync.Mutex
	pair    *tls.Certificate
	readAt  time.Time
	failure string // the last one that was logged
}

// current reads the files again if that is due. A renewal writes them one after
// the other, so a pair that does not match leaves the old one in use.
func (c *certificate) current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < reloadInterval {
		return c.pair
	}
	changed, err := c.load()
	if err == nil {
		c.failure = ""
	} else if err.Error() != c.failure {
		c.failure = err.Error()
		c.log("keeping the old certificate: " + c.failure)
	}
	if changed {
		c.log("reloaded the certificate, which expires on " + c.pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return c.pair
}

func (c *certificate) load() (changed bool, err error) {
	c.readAt = time.Now()
	chain, chainErr := readPEM(c.certPath)
	key, keyErr := readPEM(c.keyPath)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return false, fmt.Errorf("cannot read --tls-cert and --tls-key: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return false, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
	}
	changed = c.pair != nil && !c.pair.Leaf.Equal(pair.Leaf)
	c.pair = &pair
	return changed, nil
}

func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}
