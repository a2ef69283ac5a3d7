package run

import (
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/cain42/cain/internal/enforce/confine"
)

func TestServicesCloseRightAfterTheyStart(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("PATH", os.Getenv("PATH")) // Serve changes it
	policy := &confine.Policy{Scopes: [][]string{{"file:/app/**"}}, Isolation: &confine.Isolation{Home: t.TempDir()}}
	listen := func(netip.AddrPort) (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }
	for range 50 {
		hooks, models := &Hooks{}, &Models{}
		if _, err := hooks.Serve(t.Context(), listen, policy); err != nil {
			t.Fatal(err)
		}
		if _, err := models.Serve(t.Context(), listen, policy); err != nil {
			t.Fatal(err)
		}
		hooks.Close()
		models.Close()
	}
}
