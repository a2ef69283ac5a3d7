package forecast

import (
	"github.com/cain42/cain/internal/signing/cj1"
)

// maxRemembered bounds a Builder's memory to a few megabytes.
const maxRemembered = 512

// A Builder is Build for a stream of actions: it works out and encodes equal parts
// once. The zero value is ready, and is for one goroutine at a time.
type Builder struct {
	known map[traits]*remembered
	text  []byte
}

type remembered struct {
	*outlook
	consequencesText, effectsText []byte

	// The latest uncertainty, which changes with the tenant's history.
	doubts          doubts
	uncertainty     map[string]Measure
	uncertaintyText []byte
}

// Build returns what the package's Build does, and its canonical JSON, which lasts
// until the next call. The forecast shares parts with others: do not change it.
func (b *Builder) Build(in *Input) (*Forecast, []byte) {
	r := b.recall(traitsOf(in))
	if d := doubtsOf(in); r.uncertainty == nil || d != r.doubts {
		r.doubts, r.uncertainty = d, r.measure(d)
		r.uncertaintyText = cj1.MustMarshal(r.uncertainty)
	}
	f := r.forecast(in, r.uncertainty)
	o := cj1.Begin(b.text[:0])
	o.Value("basis", &f.Basis)
	o.Value("blast_radius", &f.BlastRadius)
	o.Raw("consequences", r.consequencesText)
	o.Raw("effects_bp", r.effectsText)
	o.Int("issued_at", f.IssuedAt)
	o.Text("model_set_digest", f.ModelSetDigest)
	o.Value("observable", &f.Observable)
	o.Text("schema", f.Schema)
	o.Value("state_version", &f.StateVersion)
	o.Raw("uncertainty", r.uncertaintyText)
	o.Int("valid_until", f.ValidUntil)
	b.text = o.End()
	return f, b.text
}

func (b *Builder) recall(t traits) *remembered {
	if r := b.known[t]; r != nil {
		return r
	}
	if b.known == nil || len(b.known) >= maxRemembered {
		b.known = map[traits]*remembered{}
	}
	o := t.outlook()
	b.known[t] = &remembered{outlook: o, consequencesText: cj1.MustMarshal(o.consequences), effectsText: cj1.MustMarshal(o.effectsBP)}
	return b.known[t]
}
