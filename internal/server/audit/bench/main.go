// Command bench measures the export and verification of a large journal, and reports on it.
//
//	bench generate DIR RECORDS...   build a journal of each size, in DIR/RECORDS
//	bench measure DIR/RECORDS       export it over HTTP and verify it
//	bench report DIR RECORDS CTL    build a company's journal in DIR, and time the cainctl at CTL on it
//
// The first two are separate runs, so that the peak memory reported is that of the
// server, the client and the verifier alone.
package main

import (
	"log"
	"os"
	"slices"
	"strconv"
)

func main() {
	log.SetFlags(0)
	switch args := os.Args[1:]; {
	case len(args) >= 3 && args[0] == "generate":
		var sizes []int64
		for _, arg := range args[2:] {
			sizes = append(sizes, parseSize(arg))
		}
		slices.Sort(sizes)
		generate(args[1], slices.Compact(sizes))
	case len(args) == 2 && args[0] == "measure":
		measure(os.Stdout, args[1])
	case len(args) == 4 && args[0] == "report":
		measureReports(os.Stdout, args[1], parseSize(args[2]), args[3])
	default:
		log.Fatal("usage: bench generate DIR RECORDS... | bench measure DIR/RECORDS | bench report DIR RECORDS CTL")
	}
}

func parseSize(arg string) int64 {
	size, err := strconv.ParseInt(arg, 10, 64)
	if err != nil || size < 1 {
		log.Fatalf("%q is not a number of records", arg)
	}
	return size
}
