package clusterdir

import (
	"path/filepath"
	"testing"
)

func FuzzNodeConfig(f *testing.F) {
	for _, line := range []string{"", "heartbeat_timeout: 1500ms", "snapshot_bytes: 1GiB", "agent_rate: unlimited", "queue_commands: 0x4000", "api_tls: yes", "webhooks: {dev: 'https://example.com/x'}"} {
		f.Add(plainNode + line)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		c, err := loadText(t, dir, text)
		if err != nil {
			return
		}
		if err := c.validate(); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{c.DataDir, c.Key, c.Trust, c.TLS.CA, c.TLS.PeerCert, c.TLS.PeerKey} {
			if !filepath.IsAbs(path) {
				t.Fatalf("the path %q is relative", path)
			}
		}
	})
}

func FuzzParseNode(f *testing.F) {
	for _, spec := range []string{"n1=127.0.0.1:7400", "n2=[::1]:7400", "n3=Node.Example.com:65534", "n4=[::ffff:192.0.2.1]:80"} {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		node, err := ParseNode(spec)
		if err != nil {
			return
		}
		if again, err := ParseNode(node.ID + "=" + node.API); err != nil || again != node || node.API == node.Peer {
			t.Fatalf("%+v reads back as %+v: %v", node, again, err)
		}
	})
}
