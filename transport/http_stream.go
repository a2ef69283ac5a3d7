package transport

import (
	"bufio"
	"fmt"
	"net/http"
	"time"

	"github.com/cain42/cain/api"
)

const (
	eventStream = "text/event-stream"
	jsonLines   = "application/x-ndjson"

	// streamWriteTimeout is how long a write may wait for a slow reader. It
	// replaces the server's WriteTimeout, which bounds a whole answer.
	streamWriteTimeout = 30 * time.Second
	streamBufferBytes  = 64 << 10
)

// A streamEndpoint answers with a stream, or with a reply if it writes none.
type streamEndpoint struct {
	mediaType string
	answer    func(*http.Request, *streamWriter) api.Reply
}

func (e streamEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		wrongMethod(w, r, http.MethodGet)
		return
	}
	defer limitsOf(w).Connections.Busy(r.Context())()
	out := &streamWriter{response: w, mediaType: e.mediaType}
	if reply := e.answer(r, out); !out.started {
		writeReply(w, reply)
		return
	}
	_ = out.flush() // a disconnected client resumes
}

// A streamWriter sends its header with its first bytes, so that until then the
// request can still be refused.
type streamWriter struct {
	response  http.ResponseWriter
	mediaType string
	started   bool
	buffer    *bufio.Writer
}

func (s *streamWriter) Record(index int64, entry []byte) error {
	return s.write(fmt.Appendf(nil, "id: %d\nevent: record\ndata: ", index), entry, []byte("\n\n"))
}

// Position is an event without data, which moves a reader's last event id and
// is not dispatched.
func (s *streamWriter) Position(index int64) error {
	_ = s.write(fmt.Appendf(nil, "id: %d\n\n", index)) // the buffer keeps its error for flush
	return s.flush()
}

func (s *streamWriter) Line(text []byte) error { return s.write(text, []byte("\n")) }

func (s *streamWriter) KeepAlive() error {
	_ = s.write([]byte("\n")) // the buffer keeps its error for flush
	return s.flush()
}

func (s *streamWriter) write(parts ...[]byte) error {
	if !s.started {
		setHeader(s.response, s.mediaType)
		s.response.Header().Set("X-Accel-Buffering", "no") // or nginx would hold events back
		s.started, s.buffer = true, bufio.NewWriterSize(deadlineWriter{s.response}, streamBufferBytes)
	}
	for _, part := range parts {
		if _, err := s.buffer.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (s *streamWriter) flush() error {
	if err := s.buffer.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(s.response).Flush()
}

// A deadlineWriter gives each write its own deadline.
type deadlineWriter struct{ response http.ResponseWriter }

func (w deadlineWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.response).SetWriteDeadline(time.Now().Add(streamWriteTimeout)); err != nil {
		return 0, err
	}
	return w.response.Write(p)
}
