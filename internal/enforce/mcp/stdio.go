package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/cain42/cain/api"
)

var errExited = errors.New("the server exited")

// A pipe relays between a client and a server that speak in lines.
type pipe struct {
	relay
	toClient, toServer lineWriter
	// deciding counts the calls that are neither sent nor denied, and answering
	// the answers that wait for their outcome's report.
	deciding  sync.WaitGroup
	answering sync.RWMutex
}

// RunStdio runs the server argv, and relays between it and the client on in and
// out until one of them, or ctx, ends. It returns the server's exit code, and
// a *Killed if it was isolated and had to stop. Any other error means that it did not start.
func (g *Gateway) RunStdio(ctx context.Context, argv []string, in io.Reader, out, stderr io.Writer) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	var server *child
	if g.Isolation != nil {
		server, err = g.startIsolated(ctx, argv, stderr)
	} else {
		server, err = startChild(argv, stderr)
	}
	if err != nil {
		return 0, err
	}
	defer server.stdout.Close()
	closing, beginClosing := context.WithCancel(ctx)
	defer beginClosing()
	p := &pipe{relay: relay{Gateway: g, table: newTable(), dir: dir, closing: closing, confinement: server.confinement},
		toClient: lineWriter{w: out}, toServer: lineWriter{w: server.stdin}}

	clientDone, serverDone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(clientDone)
		p.readClient(in)
		beginClosing()
		p.deciding.Wait()
	}()
	go func() {
		defer close(serverDone)
		p.readServer(server.stdout)
	}()
	select {
	case <-clientDone:
	case <-serverDone:
	case <-server.exited:
	case <-ctx.Done():
	}
	code, killed := server.shutDown(ctx.Done())
	within(exitGrace, serverDone) // a daemon that left the group may hold the pipe
	p.close(ending{status: api.Interrupted, why: cmp.Or(killed, errExited).Error()})
	p.answering.Lock()
	defer p.answering.Unlock()
	return code, killed
}

// answer runs write in the background, and holds up the gateway's exit meanwhile.
func (p *pipe) answer(write func()) {
	p.answering.RLock()
	go func() {
		defer p.answering.RUnlock()
		write()
	}()
}

func (p *pipe) readClient(in io.Reader) {
	reader := bufio.NewReader(in)
	for {
		line, tooLong, err := readLine(reader, maxClientBytes)
		var f *rpcError
		if tooLong {
			f = tooLarge()
		} else if len(bytes.Trim(line, " \t\r\n")) > 0 {
			f = p.fromClient(line)
		}
		if f != nil {
			p.logf("%v", f.why)
			p.toClient.write(f.response())
		}
		if err != nil {
			return
		}
	}
}

func (p *pipe) fromClient(line []byte) *rpcError {
	m, f := parseMessage(line)
	if f != nil {
		return f
	}
	// JSON takes a CR for space, but many readers end the line there.
	if bytes.ContainsRune(bytes.TrimRight(line, "\r\n"), '\r') {
		return refusal(codeParse, m.id, errors.New("it has a carriage return inside its line"))
	}
	r, f := p.accept(origin{}, m)
	switch {
	case r.isCall():
		p.call(r, m, line)
	case f == nil:
		p.toServer.write(line)
	}
	return f
}

func (p *pipe) call(r *request, m *message, line []byte) {
	p.deciding.Add(1)
	decided := sync.OnceFunc(p.deciding.Done)
	send := func(start func() bool) {
		defer decided()
		p.toServer.writeIf(start, line)
	}
	p.answer(func() {
		defer decided()
		p.govern(r, m, send, func(n notice) { p.toServer.write(n.raw) }, p.toClient.write)
		if response := r.response(); response != nil {
			p.toClient.write(response)
		}
	})
}

func (p *pipe) readServer(out io.Reader) {
	reader := bufio.NewReader(out)
	for {
		line, tooLong, err := readLine(reader, maxServerBytes)
		if tooLong {
			p.logf("the server sent a message over the limit of %d MiB, so it is stopped", maxServerBytes>>20)
			return
		}
		switch settled, drop := p.observe(origin{}, line); {
		case drop || len(line) == 0:
		case settled == nil:
			p.toClient.write(line)
		default:
			p.answer(func() {
				<-settled
				p.toClient.write(line)
			})
		}
		if err != nil {
			return
		}
	}
}

// readLine returns a line with its end. A line over the limit is read, but not kept.
func readLine(reader *bufio.Reader, limit int) (line []byte, tooLong bool, err error) {
	for {
		part, err := reader.ReadSlice('\n')
		if tooLong = tooLong || len(line)+len(part) > limit; !tooLong {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lineWriter) write(line []byte) { l.writeIf(func() bool { return true }, line) }

// writeIf calls ok under the lock, so that a cancellation cannot overtake its call.
func (l *lineWriter) writeIf(ok func() bool, line []byte) {
	if !bytes.HasSuffix(line, []byte("\n")) {
		line = append(line, '\n')
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ok() {
		_, _ = l.w.Write(line) // a peer that is gone ends the relay from its other side
	}
}
