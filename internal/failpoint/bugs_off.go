//go:build !planted

package failpoint

// Planted is false in this build.
func Planted(Bug) bool { return false }

// Plant reports that this build has no bugs to switch on.
func Plant(Bug) bool { return false }
