package linearizability

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const format = "cain.history.v1"

// A line of a history file has one of these. The first has the format.
type line struct {
	Format    string     `json:"format,omitzero"`
	Fault     *Fault     `json:"fault,omitzero"`
	Operation *Operation `json:"operation,omitzero"`
}

// Save writes the history as JSON Lines.
func (h *History) Save(w io.Writer) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	// These types always encode, and Flush reports the first failed write.
	_ = encoder.Encode(line{Format: format})
	for i := range h.Faults {
		_ = encoder.Encode(line{Fault: &h.Faults[i]})
	}
	for i := range h.Operations {
		_ = encoder.Encode(line{Operation: &h.Operations[i]})
	}
	return out.Flush()
}

// Load reads what Save wrote.
func Load(r io.Reader) (*History, error) {
	decoder := json.NewDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	var first line
	if err := decoder.Decode(&first); err != nil || first.Format != format {
		return nil, fmt.Errorf("not a history: it does not begin with {\"format\":%q}", format)
	}
	h := &History{}
	for count := 2; ; count++ {
		var l line
		switch err := decoder.Decode(&l); {
		case errors.Is(err, io.EOF):
			return h, nil
		case err != nil:
			return nil, fmt.Errorf("entry %d of the history: %w", count, err)
		case (l.Fault == nil) == (l.Operation == nil):
			return nil, fmt.Errorf("entry %d of the history is not one fault or one operation", count)
		case l.Fault != nil:
			h.Faults = append(h.Faults, *l.Fault)
		default:
			h.Operations = append(h.Operations, *l.Operation)
		}
	}
}
