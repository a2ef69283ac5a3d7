package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/server/dev"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func execute(ctx context.Context, stdout io.Writer, args ...string) error {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(io.Discard)
	return root.ExecuteContext(ctx)
}

// whileReady runs 'cainnode dev', calls use once it says "ready", and interrupts it.
func whileReady(t *testing.T, use func(), args ...string) {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, stdout := io.Pipe()
	go func() { stdout.CloseWithError(execute(ctx, stdout, append([]string{"dev"}, args...)...)) }()
	lines, ready := bufio.NewScanner(output), false
	for lines.Scan() {
		if lines.Text() == "ready" {
			ready = true
			use()
			interrupt()
		}
	}
	if !ready || lines.Err() != nil {
		t.Fatalf("ready: %v; error: %v", ready, lines.Err())
	}
}

func TestDevKeepsItsData(t *testing.T) {
	dir, port := filepath.Join(t.TempDir(), "new folder"), testcluster.ReservePorts(t, dev.Ports+1)
	var clusters []string
	use := func() {
		profile, err := client.LoadProfile(dir)
		if err != nil {
			t.Fatal(err)
		}
		signer, err := profile.Signer("auditor", nil)
		if err != nil {
			t.Fatal(err)
		}
		auditor, err := client.New(profile.Config(signer))
		if err != nil {
			t.Fatal(err)
		}
		defer auditor.Close()
		if identities, err := client.Collect(auditor.Identities(t.Context())); len(identities) != 7 {
			t.Errorf("%d identities, %v", len(identities), err)
		}
		clusters = append(clusters, profile.Cluster)
	}
	whileReady(t, use, "--dir", dir, "--port", strconv.Itoa(port))
	whileReady(t, use, "--dir", dir)
	if clusters[0] != clusters[1] {
		t.Errorf("the second start made a new cluster: %v", clusters)
	}
	if err := execute(t.Context(), io.Discard, "dev", "--dir", dir, "--port", strconv.Itoa(port+1)); err == nil || !strings.Contains(err.Error(), "leave --port out") {
		t.Errorf("another port for the same folder: %v", err)
	}
}

func TestUsageErrorsNameTheCause(t *testing.T) {
	config := filepath.Join(t.TempDir(), "node.yaml")
	text := "id: n1\napi: 127.0.0.1:1\npeer: 127.0.0.1:2\ndata_dir: d\nkey: k\ntrust: t\n" +
		"peers: [{id: n1, api: '127.0.0.1:1', peer: '127.0.0.1:2'}]\nheartbeat_timeout: 1s\nleader_lease: 2s\n"
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"--config is missing": {"run"},
		"leader_lease (2s)":   {"run", "--config", config},
		"--log-level":         {"run", "--config", config, "--log-level", "loud"},
		"--port must be":      {"dev", "--dir", t.TempDir(), "--port", "65535"},
	} {
		if err := execute(t.Context(), io.Discard, args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}
