// Package agreement holds tests only. They compare the verifier's patterns,
// classifier and gate with the cluster's, which the verifier itself never imports.
package agreement
