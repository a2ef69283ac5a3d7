package run

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
)

func TestParsePort(t *testing.T) {
	for text, want := range map[string]Port{
		"3000": {3000, 3000}, " 8080:3000\r": {8080, 3000}, "65535:1": {65535, 1},
		"": {}, "0": {}, "65536": {}, ":80": {}, "80:": {}, "-1": {}, "1:2:3": {}, "0.0.0.0:80": {}, "99999999999": {},
	} {
		if got, err := ParsePort(text); got != want || (err == nil) != (want != Port{}) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestPublishRelaysUntilTheRunEnds(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer server.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		publish(ctx, listener, 3000, func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.String() != "[::1]:3000" {
				return nil, errors.New("refused")
			}
			return net.Dial("tcp", server.Addr().String())
		})
	}()
	connect := func() (outside, inside net.Conn) {
		outside, err := net.Dial("tcp", listener.Addr().String())
		must(err)
		inside, err = server.Accept()
		must(err)
		t.Cleanup(func() { outside.Close(); inside.Close() })
		return outside, inside
	}

	// An answer still arrives after the question's direction was closed.
	outside, inside := connect()
	_, err = io.WriteString(outside, "hello")
	must(errors.Join(err, outside.(*net.TCPConn).CloseWrite()))
	question, err := io.ReadAll(inside)
	must(err)
	_, err = inside.Write(question)
	must(errors.Join(err, inside.Close()))
	if answer, err := io.ReadAll(outside); string(answer) != "hello" {
		t.Errorf("got %q, %v", answer, err)
	}

	outside, _ = connect()
	cancel()
	<-done
	if _, err := outside.Read(make([]byte, 1)); err == nil {
		t.Error("a connection outlived the run")
	}
}
