//go:build planted

package failpoint

var planted Bug

// Planted reports whether a bug is switched on.
func Planted(bug Bug) bool { return bug == planted }

// Plant switches on one bug, before a node starts, and reports that it could.
func Plant(bug Bug) bool {
	planted = bug
	return true
}
