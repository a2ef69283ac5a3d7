package inflight

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	budget  = 256 << 10
	largest = 1 << 20
)

// A server echoes the size of a body. At /hold it first waits for the test, and at /large it sends 16 MiB.
type server struct {
	*Limits
	t       *testing.T
	address string
	holding chan struct{}
	resume  func()

	mu     sync.Mutex
	counts map[string]int
}

func start(t *testing.T, connections int) *server {
	t.Parallel()
	resumed := make(chan struct{})
	s := &server{t: t, counts: map[string]int{}, holding: make(chan struct{}, 100), resume: sync.OnceFunc(func() { close(resumed) })}
	s.Limits = New(Config{Bytes: budget, Connections: connections, Exceeded: func(limit string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.counts[limit]++
	}})
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, release, err := s.Bodies.Read(w, r, largest)
		defer release()
		switch {
		case err != nil:
			fmt.Fprint(w, err)
			return
		case r.URL.Path == "/large":
			s.Replies.Write(w, make([]byte, 16<<20))
			return
		case r.URL.Path == "/hold":
			defer s.Connections.Busy(r.Context())()
			s.holding <- struct{}{}
			<-resumed
		}
		fmt.Fprint(w, bytes.Count(body, []byte("x")))
	}))
	web.Listener, s.address = s.Connections.Limit(web.Config, web.Listener), web.Listener.Addr().String()
	web.Start()
	t.Cleanup(web.Close)
	t.Cleanup(s.resume)
	return s
}

func (s *server) exceeded(limit string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[limit]
}

func (s *server) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("timed out waiting for " + what)
		}
	}
}

// send writes all of text on a new connection, before anything is read.
func (s *server) send(text string) net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.address)
	if err == nil {
		s.t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, err = io.WriteString(conn, text)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return conn
}

func post(path string, size int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", path, size, strings.Repeat("x", size))
}

func chunked(path string, size int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", path, size, strings.Repeat("x", size))
}

func answer(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "closed"
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return "closed"
	}
	return string(text)
}

func TestABodyOfAnyLegalSizePassesAlone(t *testing.T) {
	s := start(t, 100)
	for _, size := range []int{1, SmallBytes, SmallBytes + 1, 2*SmallBytes + 2, budget, largest} {
		for _, request := range []string{post("/", size), chunked("/", size)} {
			if got := answer(s.send(request)); got != strconv.Itoa(size) {
				t.Errorf("%d bytes: %s", size, got)
			}
		}
	}
	if got := answer(s.send(chunked("/", largest+1))); got != ErrTooLarge.Error() {
		t.Errorf("one byte too many: %s", got)
	}
	s.await("the budget to be free", func() bool { return s.Bodies.Used() == 0 })
}

func TestAFullBudgetRefusesOnlyLargeBodies(t *testing.T) {
	s := start(t, 100)
	var held []net.Conn
	for _, size := range []int{largest, budget/2 - 1, budget/2 - 1} {
		held = append(held, s.send(post("/hold", size)))
		<-s.holding
	}
	for _, conn := range []net.Conn{s.send(post("/", SmallBytes+1)), s.send(chunked("/", SmallBytes+1)), s.send(post("/", largest))} {
		if got := answer(conn); got != ErrFull.Error() {
			t.Errorf("a large body got %s", got)
		}
	}
	if got := answer(s.send(post("/", SmallBytes))); got != strconv.Itoa(SmallBytes) || s.exceeded(LimitBodies) != 3 || s.Bodies.Used() != budget+largest+1 {
		t.Errorf("a small body got %s, with %d refused and %d bytes held", got, s.exceeded(LimitBodies), s.Bodies.Used())
	}
	s.resume()
	for _, conn := range held {
		if _, err := strconv.Atoi(answer(conn)); err != nil {
			t.Error(err)
		}
	}
	s.await("the budget to be free", func() bool { return s.Bodies.Used() == 0 })
}

func TestASlowSenderLosesItsPlaceOnlyWhenItIsNeeded(t *testing.T) {
	s := start(t, 100)
	const sent = 2 * SmallBytes
	slow := s.send(post("/", largest)[:sent])
	s.await("the slow sender to have a place", func() bool { return s.Bodies.Used() > largest })
	if got := answer(s.send(post("/", budget/4))); got != strconv.Itoa(budget/4) || s.exceeded(LimitSlowBody) != 0 {
		t.Fatalf("a body that fitted got %s", got)
	}
	s.await("another large body to pass", func() bool { return answer(s.send(post("/", largest))) == strconv.Itoa(largest) })
	if got := answer(slow); got != ErrFull.Error() || s.exceeded(LimitSlowBody) != 1 {
		t.Errorf("the slow sender got %s", got)
	}
}

func TestAReplyThatIsNotReadMakesRoom(t *testing.T) {
	s := start(t, 100)
	slow := s.send(post("/large", 0))
	used := func() int64 {
		s.Replies.mu.Lock()
		defer s.Replies.mu.Unlock()
		return s.Replies.used
	}
	s.await("the first reply", func() bool { return used() > 0 })
	if got := len(answer(s.send(post("/large", 0)))); got != 16<<20 || s.exceeded(LimitSlowReply) != 1 || answer(slow) != "closed" {
		t.Errorf("the second reader got %d bytes, and %d replies were cut off", got, s.exceeded(LimitSlowReply))
	}
	s.await("the budget to be free", func() bool { return used() == 0 })
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	s := start(t, 4)
	busy := s.send(post("/hold", 1))
	<-s.holding
	oldest := s.send("POST / HT")
	for range 10 {
		s.send("")
	}
	if got := answer(s.send(post("/", 1))); got != "1" || s.Connections.Open() != 4 || answer(oldest) != "closed" || s.exceeded(LimitConnections) != 9 {
		t.Errorf("a new connection got %s, with %d open and %d closed", got, s.Connections.Open(), s.exceeded(LimitConnections))
	}
	if s.resume(); answer(busy) != "1" {
		t.Error("a request in progress was cut off")
	}
}

func TestLongRequestsCannotTakeEveryConnection(t *testing.T) {
	s := start(t, 4)
	var held []net.Conn
	for range 4 {
		held = append(held, s.send(post("/hold", 1)))
		<-s.holding
	}
	if got := answer(s.send(post("/", 1))); got != "1" || answer(held[0]) != "closed" {
		t.Errorf("a new connection got %s", got)
	}
}

func TestHeadersAreBounded(t *testing.T) {
	s := start(t, 100)
	with := func(headers string) string {
		return "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 500\r\n" + headers + "\r\nx" + strings.Repeat("\n ", 249) + "\n"
	}
	conn := s.send("")
	for i, lines := range []int{100, 100, maxHeaderLines} { // the count starts again for each request, and leaves the body out
		_, err := io.WriteString(conn, with(strings.Repeat("a: b\r\n", lines)))
		if got := answer(conn); err != nil || (got == "1") != (i < 2) {
			t.Errorf("%d lines got %s", lines, got)
		}
	}
	if got := answer(s.send(with("a: " + strings.Repeat("b", 2*maxHeaderBytes) + "\r\n"))); got == "1" {
		t.Error("a long header passed")
	}
}

func TestASmallRequestIsDecodedWhileLargeOnesWait(t *testing.T) {
	l := New(Config{})
	var occupy func(count int) error
	occupy = func(count int) (err error) {
		if count > 0 {
			l.Decode(SmallBytes+1, func() { err = occupy(count - 1) })
			return err
		}
		if l.Decode(SmallBytes, func() {}); len(l.decoders) != cap(l.decoders) {
			return errors.New("another large request could take the last processor")
		}
		return nil
	}
	if err := occupy(max(runtime.GOMAXPROCS(0)-1, 1)); err != nil {
		t.Error(err)
	}
}
