package server

import (
	"strings"
	"testing"
)

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		l := &listeners{config: &Config{API: address}}
		if err := l.open(nil); err == nil || !strings.Contains(err.Error(), "set api_tls") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
