// Package agreement contains only tests. They compare the verifier's patterns, classifier and gate
// with the cluster's, which the verifier itself never imports, and check its canonical JSON against
// the vectors that the cluster's is tested with.
package agreement
