// Cainctl is the command line of a CAIN cluster. See "cainctl --help".
package main

import (
	"os"
	"runtime"

	"github.com/cain42/cain/internal/cli"
	_ "github.com/cain42/cain/internal/util/hugeheap" // every hook call and command starts this program
)

func main() {
	runtime.MemProfileRate = 0 // nothing reads the samples, and a hook call would pay for them
	os.Exit(cli.Main(os.Args[1:]))
}
