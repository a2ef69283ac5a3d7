package testcluster

import (
	"testing"

	"github.com/cain42/cain/internal/testkit/ports"
)

// ReservePorts returns the first of count consecutive loopback TCP ports, which
// are the test's own until it ends.
func ReservePorts(t testing.TB, count int) int {
	t.Helper()
	first, release, err := ports.Reserve(count)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return first
}
