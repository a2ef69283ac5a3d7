package clusterdir

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/cain42/cain/internal/util/durable"
)

const minMetricsTokenBytes = 16

func checkApprovalsURL(text string) error {
	if text == "" {
		return nil
	}
	// The value is not quoted, in case it is a webhook's.
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" ||
		!strings.EqualFold(strings.TrimRight(text, "/"), u.Scheme+"://"+u.Host) || strings.ContainsAny(u.Host, `<>&"`) {
		return errors.New("approvals_url must be the address of 'cainctl approvals serve' with no path, such as https://approvals.example.com")
	}
	return nil
}

// LoadMetricsToken returns the token that shows the missions' metrics, or "" if there is none.
func (c *NodeConfig) LoadMetricsToken() (string, error) {
	if c.MetricsToken == "" {
		return "", nil
	}
	text, err := os.ReadFile(c.MetricsToken)
	if err != nil {
		return "", fmt.Errorf("metrics_token must name a file that holds the token: %w", errors.Unwrap(err)) // the value may be the token itself
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if len(token) < minMetricsTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("metrics_token: %s must hold one word of at least %d ASCII characters, such as 'openssl rand -hex 16' prints", c.MetricsToken, minMetricsTokenBytes)
	}
	return token, nil
}

// InheritNotices gives a node.yaml that has no webhooks those of the first of sources that has some, with
// its approvals_url. It returns that source, or path if it had its own, or "" if nobody has any.
func InheritNotices(path string, sources []string) (from string, err error) {
	own, err := LoadNodeConfig(path)
	if err != nil || len(own.Webhooks) > 0 {
		return path, err
	}
	for _, source := range sources {
		other, err := LoadNodeConfig(source)
		if err != nil || len(other.Webhooks) == 0 { // a folder is usually moved to its machine
			continue
		}
		settings := map[string]any{"webhooks": other.Webhooks}
		if own.ApprovalsURL == "" && other.ApprovalsURL != "" {
			settings["approvals_url"] = other.ApprovalsURL
		}
		added, err := yaml.Marshal(settings)
		text, readErr := os.ReadFile(path)
		if err := errors.Join(err, readErr); err != nil {
			return "", err
		}
		return source, durable.Replace(path, append(text, added...)) // which makes it private
	}
	return "", nil
}
