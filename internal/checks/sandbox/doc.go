// Package sandbox tests 'cainctl run' as a user meets it: the built programs, set up by quickstart
// in a scratch home, with real tools inside and the test's own servers on loopback outside.
//
// `make test-run` runs the tests. Started by root, it runs each as root and as the user nobody;
// started by anyone else, as that user. `make bench-run` runs the benchmarks.
package sandbox
