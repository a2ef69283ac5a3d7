package exec

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/api"
)

// A supervisor relays signals and job control between a running command and whoever started it.
type supervisor struct {
	group   *group
	tty     *terminal
	signals chan os.Signal
	// confirm asks whether the command may still run, after a pause.
	confirm func() error
	// interrupted says that a request to end was passed on to the command.
	interrupted bool
}

// supervise runs c until it ends or ctx does, and leaves none of its group
// behind. The error is why the command did not start, or was killed.
func (h *helpers) supervise(ctx context.Context, c Command, confirm func() error) (Result, error) {
	s := &supervisor{tty: openTerminal(), confirm: confirm, signals: make(chan os.Signal, 8)}
	defer s.tty.close()
	signal.Notify(s.signals, relayed()...)
	defer signal.Stop(s.signals)

	watchdog := h.watchdog()
	defer watchdog.stop()
	began := time.Now()
	var err error
	if s.group, err = h.start(c, s.tty); err != nil {
		return Result{Status: api.NotRun}, err
	}
	watchdog.watch(s.group.pid)
	if err := s.relay(ctx); err != nil {
		result := Result{Status: api.Interrupted, Survivors: !s.group.kill(), Runtime: time.Since(began)}
		s.tty.restoreModes()
		return result, err
	}
	if err := h.launchFailure(); err != nil {
		return Result{Status: api.NotRun}, c.cannotRun(err)
	}
	result := Result{Status: outcomeOf(s.group.status, s.interrupted), ExitCode: exitCode(s.group.status)}
	if s.group.err != nil {
		result.Status = api.Interrupted
	}
	if !s.group.emptyWithin(lingerGrace) {
		// The authorization ends with the command, and nothing could stop these later.
		result.Stragglers, result.Survivors = true, !s.group.kill()
	}
	result.Runtime = time.Since(began)
	return result, s.group.err
}

// relay passes signals on until the command exits, or returns why it must end.
func (s *supervisor) relay(ctx context.Context) error {
	for {
		var err error
		select {
		case <-s.group.exited:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case sig := <-s.signals:
			err = s.forward(sig.(syscall.Signal))
		case sig := <-s.group.stopped:
			err = s.onStop(sig)
		}
		if err != nil {
			return err
		}
	}
}

func (s *supervisor) forward(sig syscall.Signal) error {
	switch sig {
	case syscall.SIGTSTP:
		return s.suspend(os.Getpid())
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM:
		s.interrupted = true
		defer s.group.signal(syscall.SIGCONT) // a stopped process would never see it
	}
	s.group.signal(sig)
	return nil
}

func (s *supervisor) onStop(sig syscall.Signal) error {
	wantsTerminal := sig == syscall.SIGTTIN || sig == syscall.SIGTTOU
	switch {
	case wantsTerminal && s.tty.lend(s.group.pid):
		s.group.signal(syscall.SIGCONT)
	case wantsTerminal || s.tty.isLent():
		// The terminal would have stopped the whole job, had the command been in it.
		return s.suspend(-syscall.Getpgrp())
	}
	return nil
}

// suspend stops the command and then target, which includes this process, so
// that the command never runs unsupervised. It returns once they are continued.
func (s *supervisor) suspend(target int) error {
	if !underShell() {
		s.group.signal(syscall.SIGCONT)
		return nil
	}
	resume := s.group.pause()
	wasLent := s.tty.isLent()
	s.tty.reclaim()

	if err := stopJob(target, s.signals); err != nil {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	select {
	case <-s.group.stopped: // the SIGSTOP above
	default:
	}
	if wasLent {
		s.tty.lend(s.group.pid)
	}
	resume()
	return nil
}

// underShell reports whether there may be a shell to continue this job once it has stopped.
func underShell() bool {
	session, err := unix.Getsid(0)
	return err != nil || session != syscall.Getpgrp()
}

// stopJob stops target and this process, and returns once they are continued. SIGTSTP then goes to signals again.
func stopJob(target int, signals chan<- os.Signal) error {
	// Once Go has handled SIGTSTP it cannot restore the default, hence SIGSTOP.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	signal.Ignore(syscall.SIGTSTP)
	if err := errors.Join(syscall.Kill(target, syscall.SIGTSTP), syscall.Kill(os.Getpid(), syscall.SIGSTOP)); err != nil {
		return err
	}
	<-continued
	signal.Notify(signals, syscall.SIGTSTP)
	return nil
}

// outcomeOf classifies a command's end. interrupted says that a request to end was passed on to it.
func outcomeOf(status syscall.WaitStatus, interrupted bool) api.OutcomeStatus {
	switch {
	case exitCode(status) == 0:
		return api.Succeeded
	case interrupted, status.Signaled() && status.Signal() == syscall.SIGINT: // Ctrl-C goes straight to it
		return api.Interrupted
	}
	return api.Failed
}
