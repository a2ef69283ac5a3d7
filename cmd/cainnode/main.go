// Cainnode runs a node of a CAIN cluster, or a whole cluster for development.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/util/gcpace"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// A failure is an error that is not in the command line or the configuration.
type failure struct{ error }

// maxGarbageBytes is how much a busy node may accumulate between collections.
const maxGarbageBytes = 96 << 20

func main() {
	relaxTimers()
	useHugePages()
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, release) // a second signal ends the process at once
	go gcpace.Run(ctx, func() uint64 { return maxGarbageBytes })
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "cainnode:", err)
		if _, failed := errors.AsType[failure](err); failed {
			os.Exit(exitFailed)
		}
		os.Exit(exitUsage)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "cainnode",
		Short: "Run a node of a CAIN cluster, which decides what agents may do",
		Long: `Run a node of a CAIN cluster, which decides what agents may do.

Exit codes: 0 done, 1 failed, 2 usage or invalid configuration.`,
		Example:       "  cainnode dev\n  cainnode run --config cluster/n1/node.yaml",
		Version:       server.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newRun(), newHealth(), newDev())
	return root
}

// logLevel is the value of --log-level.
type logLevel struct{ hclog.Level }

func addLogLevel(cmd *cobra.Command, initial hclog.Level) *logLevel {
	level := &logLevel{initial}
	cmd.Flags().Var(level, "log-level", "the least `LEVEL` that is logged: debug, info, warn, error or off")
	return level
}

func (l *logLevel) Type() string { return "level" }

func (l *logLevel) Set(name string) error {
	if l.Level = hclog.LevelFromString(name); l.Level == hclog.NoLevel {
		return errors.New("it must be debug, info, warn, error or off")
	}
	return nil
}
