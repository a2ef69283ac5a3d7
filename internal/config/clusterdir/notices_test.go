package clusterdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestApprovalsURLIsAnOrigin(t *testing.T) {
	for text, valid := range map[string]bool{"": true, "https://approve.example/": true, "HTTP://localhost:8080": true,
		"approve.example": false, "https://a.example/secret": false, "https://a.example/#/x": false, "https://u:secret@a.example": false, "https://a>b": false} {
		if err := checkApprovalsURL(text); (err == nil) != valid || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAMetricsTokenIsOneLongWordInAFile(t *testing.T) {
	const token = "0123456789abcdef"
	c := NodeConfig{MetricsToken: filepath.Join(t.TempDir(), token)}
	if _, err := c.LoadMetricsToken(); err == nil || strings.Contains(err.Error(), token) {
		t.Errorf("with no file: %v", err)
	}
	for text, want := range map[string]string{"\uFEFF" + token + "\r\n": token, "": "", "short": "", token + " two": ""} {
		if err := os.WriteFile(c.MetricsToken, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := c.LoadMetricsToken(); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}
