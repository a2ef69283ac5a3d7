//go:build !chaos

package failpoint

// Reach does nothing in this build.
func Reach(Point) {}
