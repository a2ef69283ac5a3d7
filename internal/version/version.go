// Package version names the release that cainctl and cainnode were built from.
package version

import "runtime/debug"

// release is set by the linker:
//
//	-ldflags "-X github.com/cain42/cain/internal/version.release=v1.2.3"
var release string

// String returns the release, or else the module version that the Go command recorded.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Rules is the newest rules version of this release. It repeats fsm.Rules for the packages that may not import fsm.
const Rules = 2
