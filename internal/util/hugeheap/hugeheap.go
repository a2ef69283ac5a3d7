// Package hugeheap is imported for its effect: on Linux, the first megabytes of the heap are put in huge pages.
// A program that runs for milliseconds otherwise spends a tenth of them on page faults, and more in a virtual machine.
package hugeheap
