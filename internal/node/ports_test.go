package node

import "testing"

func TestOnlyLoopbackIsAllowed(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:1": true, "[::1]:1": true, "LocalHost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example:1": false, "127.0.0.1": false,
	} {
		if err := requireLoopback(address); (err == nil) != want {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
