// Package compat holds the tests that keep a release's promises: that its stored
// data still opens, and that nothing public has gone. See docs/compatibility.md.
package compat
