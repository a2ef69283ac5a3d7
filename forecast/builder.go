package forecast

import (
	"encoding/json"

	"github.com/cain42/cain/internal/cj1"
)

// maxRemembered bounds a Builder's memory to a few megabytes.
const maxRemembered = 512

// A Builder is Build for a stream of actions: it works out and encodes equal
// consequences once. The zero value is ready, and is for one goroutine at a time.
type Builder struct{ known map[traits]remembered }

type remembered struct {
	*outlook
	encoded json.RawMessage // the consequences
}

// Build returns what the package's Build does, and its canonical JSON. The
// forecast shares parts with others, so it must not be changed.
func (b *Builder) Build(in *Input) (*Forecast, []byte) {
	t := traitsOf(in)
	r, ok := b.known[t]
	if !ok {
		if b.known == nil || len(b.known) >= maxRemembered {
			b.known = map[traits]remembered{}
		}
		r.outlook = t.outlook()
		r.encoded = cj1.MustMarshal(r.consequences)
		b.known[t] = r
	}
	f := r.forecast(in)
	return f, cj1.MustMarshal(struct {
		*Forecast
		Consequences json.RawMessage `json:"consequences"`
	}{f, r.encoded})
}
