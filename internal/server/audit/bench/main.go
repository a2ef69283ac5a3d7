// Command bench measures the export and verification of a large journal.
//
//	bench generate DIR RECORDS...   build a journal of each size, in DIR/RECORDS
//	bench measure DIR/RECORDS       export it over HTTP and verify it
//
// They are separate runs, so that the peak memory reported is that of the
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
			size, err := strconv.ParseInt(arg, 10, 64)
			if err != nil || size < 1 {
				log.Fatalf("%q is not a number of records", arg)
			}
			sizes = append(sizes, size)
		}
		slices.Sort(sizes)
		generate(args[1], slices.Compact(sizes))
	case len(args) == 2 && args[0] == "measure":
		measure(os.Stdout, args[1])
	default:
		log.Fatal("usage: bench generate DIR RECORDS... | bench measure DIR/RECORDS")
	}
}
