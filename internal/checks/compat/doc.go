// Package compat tests backward compatibility: that each release's stored data still opens,
// and that nothing public has been removed. See docs/reference/compatibility.md.
package compat
