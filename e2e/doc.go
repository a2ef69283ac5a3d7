// Package e2e tests CAIN's guarantees from outside, through the HTTP API of real
// three-node clusters on loopback. It contains only tests.
package e2e
