//go:build chaos

package failpoint

// OnReach is set before a node starts.
var OnReach = func(Point) {}

// Reach reports that a node has come to a point.
func Reach(point Point) { OnReach(point) }
