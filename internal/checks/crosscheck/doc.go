// Package crosscheck holds the tests in which the state machine and the offline
// verifier meet: what the first journals the second must accept, and what a
// forger makes of it, even with the nodes' keys, the second must refuse.
package crosscheck
