package egress

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// serveProxy answers one request to the proxy.
func (c *connection) serveProxy() error {
	request, head, err := c.readRequest()
	if err != nil {
		return err
	}
	var defaultPort uint16
	if request.Method != http.MethodConnect {
		if defaultPort = 80; request.URL.Scheme != "http" {
			return badRequest("this is a proxy: it takes CONNECT, and requests for a whole http:// URL")
		}
	}
	if c.target, err = parseTarget(request.URL.Host, defaultPort); err != nil {
		return badRequest(err.Error())
	}
	if request.Method == http.MethodConnect {
		return c.serveConnect()
	}
	return c.serveRequest(request, head)
}

// readRequest also returns the head as it was sent, since a Request drops a Host header that differs from its URL.
func (c *connection) readRequest() (*http.Request, []byte, error) {
	head, err := peekHead(c.in)
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, nil, &refusal{status: http.StatusRequestHeaderFieldsTooLarge, code: string(api.CodeTooLarge),
			reason: fmt.Sprintf("the request's head is larger than %d KiB", maxHeadBytes>>10)}
	} else if err != nil {
		return nil, nil, err
	}
	head = bytes.Clone(head)
	request, err := http.ReadRequest(c.in)
	if err != nil {
		return nil, nil, badRequest("the request is not valid HTTP") // the error would quote it
	}
	return request, head, nil
}

func parseHead(head []byte) (first string, _ http.Header, _ error) {
	lines := textproto.NewReader(bufio.NewReader(bytes.NewReader(bytes.TrimLeft(head, "\r\n"))))
	first, _ = lines.ReadLine() // the next read fails too
	header, err := lines.ReadMIMEHeader()
	return first, http.Header(header), err
}

func (c *connection) hasOwnHost(head []byte) bool {
	_, header, err := parseHead(head)
	return err == nil && !slices.ContainsFunc(header["Host"], func(host string) bool { return !c.isHost(host) })
}

// serveRequest forwards one request of plain HTTP. Both connections then close, so that no request goes unjudged,
// and the response's body needs no parsing.
func (c *connection) serveRequest(request *http.Request, head []byte) error {
	if !c.hasOwnHost(head) || !c.isHost(request.Host) && request.Host != "" || request.URL.Opaque != "" {
		return refuseMismatch("the Host header", c.target)
	}
	closeServer, err := c.open(func(r *rules, host place) (place, error) {
		path := strings.TrimSuffix(request.URL.EscapedPath(), "/")
		if _, err := contract.ParseResource(host.resource + path); err == nil {
			return r.placeOf(host, path), nil
		}
		return host, nil // servers disagree on what a path with ".." or "//" names
	})
	if err != nil {
		return err
	}
	defer closeServer()
	// After an upgrade the proxy sees no more paths. A server that declines one may take a body for the next request.
	upgrade := request.Header.Get("Upgrade")
	upgrades := upgrade != "" && httpguts.HeaderValuesContainsToken(request.Header["Connection"], "upgrade") &&
		(c.site.whole || strings.EqualFold(upgrade, "websocket") && request.Body == http.NoBody)
	dropHopHeaders(request.Header)
	if request.Close = !upgrades; upgrades {
		request.Header["Connection"], request.Header["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "") // or Write would add Go's
	}
	if request.Host == "" {
		request.Host = c.target.String()
	}
	switched := make(chan bool, 1)
	return c.relay(func() error { return c.sendRequest(request, switched) }, func() error {
		ok, err := c.deliverHead(upgrades)
		if switched <- ok; err != nil {
			return err
		}
		if err = c.download(); !ok {
			_ = c.server.SetWriteDeadline(time.Now())
			_ = c.client.SetReadDeadline(time.Now().Add(drainTime))
		}
		return err
	})
}

// A firstError remembers why a write failed, which Request.Write may wrap beyond recognition.
type firstError struct {
	io.Writer
	err error
}

func (w *firstError) Write(b []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.Writer.Write(b)
	}
	return n, w.err
}

func (c *connection) sendRequest(request *http.Request, switched <-chan bool) error {
	if request.Body != http.NoBody {
		request.Body = io.NopCloser(request.Body) // closing it would read the rest before a refusal could be sent
	}
	out := &firstError{Writer: c}
	err := request.Write(out)
	if out.err != nil {
		err = c.unlessServerClosed(out.err)
	} else if c.answered.Load() {
		err = nil // the server has answered without the rest of the body
	}
	if err != nil {
		return err
	}
	if _, err := c.in.Peek(1); err == nil && <-switched {
		return c.send()
	}
	_, _ = io.Copy(io.Discard, c.in)
	closeWrite(c.server) // tells it that the client has gone
	return nil
}

// deliverHead passes on the response's head, after any interim ones, and reports whether the protocol was switched.
func (c *connection) deliverHead(upgrades bool) (switched bool, err error) {
	in := bufio.NewReaderSize(c.server, maxHeadBytes)
	for {
		head, err := peekHead(in)
		status, header, parseErr := parseHead(head)
		_, code, _ := strings.Cut(status, " ")
		switched = strings.HasPrefix(code, "101")
		if err != nil || parseErr != nil || !strings.HasPrefix(status, "HTTP/1.") || switched && !upgrades {
			return false, unreachable("%s sent no valid HTTP response", c.target)
		}
		_, _ = in.Discard(len(head))
		final := switched || !strings.HasPrefix(code, "1")
		if final && !switched {
			header.Del("Keep-Alive")
			header.Set("Connection", "close")
		}
		out := bytes.NewBufferString(status + "\r\n")
		_ = header.Write(out)
		if out.WriteString("\r\n"); final {
			c.answered.Store(true)
			_, _ = io.CopyN(out, in, int64(in.Buffered()))
		}
		if err := c.deliver(out.Bytes(), false); err != nil || final {
			return switched, err
		}
	}
}

func dropHopHeaders(header http.Header) {
	for name := range strings.SplitSeq(strings.Join(header["Connection"], ","), ",") {
		header.Del(strings.TrimSpace(name))
	}
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "Te", "Upgrade"} {
		header.Del(name)
	}
}
