package transport

import (
	"context"
	"errors"
	"net"
	"testing"
)

func startPeer(t *testing.T, cluster string, handle func(context.Context, string, []byte) ([]byte, error)) (*PeerNetwork, string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := NewPeerNetwork(cluster, listener, func(ctx context.Context, address string) (net.Conn, error) {
		if address == listener.Addr().String() {
			return nil, errors.New("no route")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	t.Cleanup(func() { p.Close() })
	go p.Serve(handle)
	return p, listener.Addr().String()
}

func TestPeerCalls(t *testing.T) {
	var server *PeerNetwork
	started := make(chan struct{})
	server, address := startPeer(t, "c", func(_ context.Context, method string, request []byte) ([]byte, error) {
		if <-started; method == "crash" {
			server.Close()
		}
		return append([]byte(method), request...), nil
	})
	close(started)
	caller, unreachable := startPeer(t, "c", nil)
	otherCluster, _ := startPeer(t, "other", nil)

	if got, err := caller.Call(t.Context(), address, "echo", []byte("!")); string(got) != "echo!" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := otherCluster.Call(t.Context(), address, "echo", nil); err == nil {
		t.Errorf("another cluster's node got %q", got)
	}
	if _, err := caller.Call(t.Context(), unreachable, "echo", nil); !errors.Is(err, ErrPeerUnreached) {
		t.Errorf("a call that found no connection: %v", err)
	}
	if _, err := caller.Call(t.Context(), address, "crash", nil); err == nil || errors.Is(err, ErrPeerUnreached) {
		t.Errorf("a call that was delivered but not answered: %v", err)
	}
}

func TestPeerCloseEndsRaftStreams(t *testing.T) {
	server, address := startPeer(t, "c", nil)
	caller, _ := startPeer(t, "c", nil)
	conn, err := caller.DialRaft(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := server.RaftListener().Accept(); err != nil {
		t.Fatal(err)
	}
	server.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the stream outlived the network")
	}
}
