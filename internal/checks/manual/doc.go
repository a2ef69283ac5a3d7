// Package manual holds the tests of the README and the pages in docs.
package manual
