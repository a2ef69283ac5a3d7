// Cainctl is the command line of a CAIN cluster. See "cainctl --help".
package main

import (
	"os"

	"github.com/cain42/cain/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
