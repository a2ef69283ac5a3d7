// Package e2e tests CAIN's promises from outside, through the HTTP API of real
// three-node clusters on loopback. It holds only tests.
package e2e
