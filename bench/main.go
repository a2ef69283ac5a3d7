// Bench measures CAIN against etcd on one Linux machine, with a process for each
// node. Run it by 'make bench'; docs/reference/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

type bench struct {
	out           string // holds the programs, and gets the data, logs and ratios.json
	nodes, rounds int
	duration      time.Duration
}

func (b *bench) program(name string) string { return filepath.Join(b.out, name) }

func main() {
	if len(os.Args) == 4 && os.Args[1] == bareProxyCommand {
		log.Fatal(serveBareProxy(os.Args[2], os.Args[3]))
	}
	var b bench
	flag.StringVar(&b.out, "out", "out", "the `folder` that holds cainnode, cainctl and etcd")
	flag.IntVar(&b.nodes, "nodes", 3, "each cluster's size")
	flag.IntVar(&b.rounds, "rounds", 5, "how often each system is measured")
	flag.DurationVar(&b.duration, "duration", 3*time.Second, "how long each measurement lasts")
	long := flag.Bool("long", false, "measure CAIN alone: idle, for five minutes, and with many missions")
	llm := flag.Bool("llm", false, "measure the model gateway beside a bare proxy")
	overload := flag.String("overload", "", "measure cancellations while a tenant sends costly commands, or callers with no key send large bodies: `commands or bodies`")
	flag.Parse()
	if flag.NArg() > 0 || b.nodes < 3 || b.rounds < 1 || b.duration <= 0 {
		fmt.Fprintln(os.Stderr, "bench: it takes only flags, and needs three nodes, a round and a duration")
		os.Exit(2)
	}
	run := b.compare
	if *long {
		run = b.measureLong
	}
	if *llm {
		run = b.measureLLM
	}
	if *overload != "" {
		run = func(ctx context.Context) error { return b.measureOverload(ctx, *overload) }
	}
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	var err error
	if b.out, err = filepath.Abs(b.out); err == nil {
		err = run(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
