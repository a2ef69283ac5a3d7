//go:build planted

package main

import (
	"os"

	"github.com/cain42/cain/internal/failpoint"
)

func init() { failpoint.Plant(failpoint.Bug(os.Getenv(failpoint.BugVariable))) }
