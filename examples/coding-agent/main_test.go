package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/internal/cli"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"coding-agent": main, "cainctl": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

func TestSession(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{})
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("HOME", t.TempDir())
		env.Setenv("CAIN_PROFILE", cluster.ProfilePath)
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		return nil
	}})
}
