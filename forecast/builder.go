package forecast

import (
	"github.com/cain42/cain/internal/signing/cj1"
)

// maxCacheEntries bounds a Builder's memory to a few megabytes.
const maxCacheEntries = 512

// A Builder is Build for a stream of actions: it caches the parts that forecasts share, with
// their encodings. The zero value is ready, and is for one goroutine at a time.
type Builder struct {
	cache map[features]*cacheEntry
	text  []byte

	// The latest state version, which consecutive actions mostly share.
	version     StateVersion
	versionText []byte
}

type cacheEntry struct {
	*modelOutput
	consequencesText, effectsText []byte

	// The latest uncertainty, which changes with the tenant's history.
	uncertaintyInputs uncertaintyInputs
	uncertainty       map[string]Measure
	uncertaintyText   []byte
}

// Build returns what the package's Build does, and its canonical JSON, which is valid until
// the next call. The forecast shares parts with others: do not change it.
func (b *Builder) Build(in *Input) (*Forecast, []byte) {
	r := b.lookup(featuresOf(in))
	if d := uncertaintyInputsOf(in); r.uncertainty == nil || d != r.uncertaintyInputs {
		r.uncertaintyInputs, r.uncertainty = d, r.measure(d)
		r.uncertaintyText = cj1.MustMarshal(r.uncertainty)
	}
	f := r.forecast(in, r.uncertainty)
	if b.versionText == nil || b.version != f.StateVersion {
		b.version, b.versionText = f.StateVersion, cj1.MustMarshal(&f.StateVersion)
	}
	o := cj1.Begin(b.text[:0])
	o.Value("basis", &f.Basis)
	o.Value("blast_radius", &f.BlastRadius)
	o.Raw("consequences", r.consequencesText)
	o.Raw("effects_bp", r.effectsText)
	o.Int("issued_at", f.IssuedAt)
	o.Text("model_set_digest", f.ModelSetDigest)
	o.Texts("observable", f.Observable)
	o.Text("schema", f.Schema)
	o.Raw("state_version", b.versionText)
	o.Raw("uncertainty", r.uncertaintyText)
	o.Int("valid_until", f.ValidUntil)
	b.text = o.End()
	return f, b.text
}

func (b *Builder) lookup(t features) *cacheEntry {
	if r := b.cache[t]; r != nil {
		return r
	}
	if b.cache == nil || len(b.cache) >= maxCacheEntries {
		b.cache = map[features]*cacheEntry{}
	}
	o := t.modelOutput()
	b.cache[t] = &cacheEntry{modelOutput: o, consequencesText: cj1.MustMarshal(o.consequences), effectsText: cj1.MustMarshal(o.effectsBP)}
	return b.cache[t]
}
