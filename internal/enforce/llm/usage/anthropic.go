package usage

import "github.com/cain42/cain/internal/enforce/llm/price"

// messages reads Anthropic's Messages API.
type messages struct {
	meter *Meter

	total      messageUsage
	final      bool
	unreadable bool

	// Of the current document.
	event, raw []byte
}

// messageTokens is a total, or one iteration. Input leaves out what was read from the cache or written to it.
type messageTokens struct {
	Model      string `json:"model"`
	Input      *count `json:"input_tokens"`
	Output     *count `json:"output_tokens"`
	CacheRead  count  `json:"cache_read_input_tokens"`
	CacheWrite count  `json:"cache_creation_input_tokens"`
	Writes     struct {
		Short count `json:"ephemeral_5m_input_tokens"`
		Long  count `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

type messageUsage struct {
	messageTokens
	Iterations []messageTokens `json:"iterations"`
	Speed      string          `json:"speed"`
	Region     string          `json:"inference_geo"`
	Tools      struct {
		Searches count `json:"web_search_requests"`
	} `json:"server_tool_use"`
}

func (m *messages) fields() object {
	return object{
		"type":    keep(&m.event),
		"usage":   keep(&m.raw),
		"message": {object: object{"usage": keep(&m.raw)}},
	}
}

func (m *messages) end() {
	hasOutput := len(m.raw) > 0 && m.overwrite(m.raw)
	switch event := string(m.event); {
	case event == `"error"`:
		m.meter.failed = true
	case !m.meter.isEvents || event == `"message_delta"`:
		m.final = hasOutput
	case event == `"content_block_start"` || event == `"content_block_delta"`:
		m.final = false
	}
	m.event, m.raw = m.event[:0], m.raw[:0]
}

// overwrite replaces each field of the total that raw gives and that is not null.
func (m *messages) overwrite(raw []byte) (hasOutput bool) {
	next := m.total
	next.Input, next.Output, next.Iterations = nil, nil, nil // decoding would clear them on null, or merge into them
	if !decode(raw, &next) {
		m.unreadable = true
	}
	hasOutput = next.Output != nil
	if next.Input == nil {
		next.Input = m.total.Input
	}
	if len(next.Iterations) == 0 {
		next.Iterations = m.total.Iterations
	}
	m.total = next
	return hasOutput
}

func (m *messages) usage() (price.Usage, bool) {
	// Anthropic's service tiers change no rate: priority is capacity that was paid for in advance.
	u := price.Usage{Searches: int64(m.total.Tools.Searches), Tier: m.total.Speed, Region: m.total.Region}
	rest, ok := m.total.counts()
	// The totals leave out compaction and advisors, so iterations replace them, as far as they go.
	for _, iteration := range m.total.Iterations {
		counts, complete := iteration.counts()
		for kind, n := range counts {
			take(&rest[kind], n)
		}
		u.Parts, ok = append(u.Parts, price.Part{Model: iteration.Model, Counts: counts}), ok && complete
	}
	if len(u.Parts) == 0 || rest != (price.Counts{}) {
		u.Parts = append(u.Parts, price.Part{Counts: rest})
	}
	return u, ok && m.final && !m.unreadable
}

func (t messageTokens) counts() (c price.Counts, complete bool) {
	if t.Input == nil || t.Output == nil {
		return c, false
	}
	c[price.Input], c[price.CacheRead], c[price.Output] = int64(*t.Input), int64(t.CacheRead), int64(*t.Output)
	c[price.CacheWrite], c[price.CacheWrite1h] = int64(t.Writes.Short), int64(t.Writes.Long)
	// A message_delta can raise the writes without splitting them again. They get the dearest lifetime seen.
	kind := price.CacheWrite
	if t.Writes.Long > 0 {
		kind = price.CacheWrite1h
	}
	c[kind] += max(int64(t.CacheWrite)-int64(t.Writes.Short)-int64(t.Writes.Long), 0)
	return c, true
}
