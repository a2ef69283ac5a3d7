// Package crosscheck tests the state machine and the offline verifier against each other. The
// verifier must accept every journal that the state machine writes, and must refuse a forged
// one, even if it is signed with the nodes' keys.
package crosscheck
