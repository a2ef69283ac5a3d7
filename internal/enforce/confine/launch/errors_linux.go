package launch

import (
	"errors"
	"syscall"
)

// A failure is an error with the step that it occurred in.
type failure struct {
	step string
	err  error
}

func (f *failure) Error() string { return f.step + ": " + f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// failed returns nil if err is.
func failed(step string, err error) error {
	if err == nil {
		return nil
	}
	return &failure{step, err}
}

func errnoOf(err error) (errno syscall.Errno) {
	errors.As(err, &errno)
	return errno
}

func is(err error, errno syscall.Errno) bool { return errors.Is(err, errno) }

// result converts what a system call returns.
func result(value, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(value), nil
}
