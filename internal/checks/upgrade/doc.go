// Package upgrade tests this version against the previous release, which it builds from the git
// history. `make test-upgrade` runs it.
//
// rolling_test.go has the steps of an upgrade. After each, the cluster must serve the clients of both
// releases (clients_test.go), and must refuse what is newer than its rules (newer_test.go). Give each new
// op or field a row in newerCommands.
package upgrade
