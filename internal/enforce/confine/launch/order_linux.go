package launch

import (
	"strconv"
	"syscall"
)

// An Order tells a waiting launcher what to run, and under which restrictions.
type Order struct {
	Program   string
	Argv, Env []string
	// Dir is the working directory, or "" to keep the launcher's.
	Dir string
	// NoSockets and NoTCP ask that the command be unable to open a Unix socket, or a TCP socket.
	NoSockets, NoTCP bool
	Rulesets         []int
}

// Send writes o to a launcher's socket.
func (o Order) Send(socket int) error {
	words := []string{strconv.Itoa(len(o.Rulesets)), strconv.FormatBool(o.NoSockets), strconv.FormatBool(o.NoTCP), o.Dir, o.Program, strconv.Itoa(len(o.Argv))}
	return Message{Words: append(append(words, o.Argv...), o.Env...), FDs: o.Rulesets}.Send(socket)
}

func receiveOrder(socket int) (Order, error) {
	const fixedWords = 6
	m, err := Receive(socket)
	if err != nil {
		return Order{}, failed("read what to run", err)
	}
	// The kernel drops the descriptors that this process has no room for, and each one restricts the command.
	w := m.Words
	if len(w) < fixedWords || len(m.FDs) == 0 || w[0] != strconv.Itoa(len(m.FDs)) {
		return Order{}, failed("receive the rulesets", syscall.EBADMSG)
	}
	args, err := strconv.Atoi(w[5])
	rest := w[fixedWords:]
	return Order{Rulesets: m.FDs, NoSockets: w[1] != "false", NoTCP: w[2] != "false", Dir: w[3], Program: w[4], Argv: rest[:args], Env: rest[args:]}, err
}
