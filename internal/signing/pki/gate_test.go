package pki

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// nodeFiles returns the files of each node of the cluster "c".
func nodeFiles(t *testing.T, ids ...string) (all []Files) {
	t.Helper()
	dir := t.TempDir()
	ca, key := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "ca.key")
	must(0, must(NewAuthority("c")).Write(ca, key))
	for _, id := range ids {
		files := Files{CA: ca, PeerCert: filepath.Join(dir, id+".pem"), PeerKey: filepath.Join(dir, id+".key")}
		must(0, must(must(LoadAuthority(ca, key)).Peer("c", id)).Write(files.PeerCert, files.PeerKey))
		all = append(all, files)
	}
	return all
}

// echoGate starts a gate that sends back whatever a peer sends.
func echoGate(t *testing.T, credentials *Credentials, isMember func(string) bool, expect string) *Gate {
	t.Helper()
	gate := NewGate(must(net.Listen("tcp", "127.0.0.1:0")), GateConfig{
		Credentials: func() *Credentials { return credentials },
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		IsMember: isMember, PeerAt: func(string) string { return expect }, Log: hclog.NewNullLogger(),
	})
	t.Cleanup(func() { gate.Close() })
	gate.Open()
	go func() {
		for conn, err := gate.Accept(); err == nil; conn, err = gate.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return gate
}

func echoes(conn net.Conn) bool {
	_, _ = conn.Write([]byte{1})
	n, _ := conn.Read(make([]byte, 1))
	return n == 1
}

func everyone(string) bool { return true }

func TestDialChecksWhoAnswers(t *testing.T) {
	files := nodeFiles(t, "n1", "n2")
	address := echoGate(t, must(files[1].Load("c", "n2")), everyone, "").Addr().String()
	silent := must(net.Dial("tcp", address)) // must not block later connections
	defer silent.Close()
	for _, c := range []struct {
		expect     string
		member, ok bool
	}{{"n2", true, true}, {"n3", true, false}, {"", true, true}, {"", false, false}} {
		caller := echoGate(t, must(files[0].Load("c", "n1")), func(string) bool { return c.member }, c.expect)
		conn, err := caller.Dial(t.Context(), address)
		if (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
		if err == nil {
			conn.Close()
		}
	}
}

func TestSweepDropsAFormerMember(t *testing.T) {
	files := nodeFiles(t, "n1", "n2")
	for _, dropper := range []int{0, 1} {
		var removed atomic.Bool
		isMember := func(string) bool { return !removed.Load() }
		gates := []*Gate{echoGate(t, must(files[0].Load("c", "n1")), isMember, ""), echoGate(t, must(files[1].Load("c", "n2")), isMember, "")}
		conn := must(gates[0].Dial(t.Context(), gates[1].Addr().String()))
		if gates[dropper].Sweep(); !echoes(conn) {
			t.Error("a member was dropped")
		}
		removed.Store(true)
		if gates[dropper].Sweep(); echoes(conn) {
			t.Errorf("gate %d still talks to a former member", dropper)
		}
		conn.Close()
	}
}

func TestLoadNamesTheProblem(t *testing.T) {
	files := nodeFiles(t, "n1", "n2")
	own := files[0]
	for _, path := range []string{own.CA, own.PeerCert, own.PeerKey} {
		must(0, os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(must(os.ReadFile(path))), "\n", "\r\n")), 0o600))
	}
	if _, err := own.Load("c", "n1"); err != nil {
		t.Errorf("with a BOM and CRLF: %v", err)
	}
	for want, bad := range map[string]Files{
		`for the node "n2"`:  files[1],
		"does not match":     {CA: own.CA, PeerCert: own.PeerCert, PeerKey: files[1].PeerKey},
		"no PEM certificate": {CA: own.PeerKey},
		"unknown authority":  {CA: nodeFiles(t, "n1")[0].CA, PeerCert: own.PeerCert, PeerKey: own.PeerKey},
	} {
		if _, err := bad.Load("c", "n1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
