package usage

import "github.com/cain42/cain/internal/enforce/llm/price"

// tokenDetails splits one of OpenAI's totals, which includes them all.
type tokenDetails struct {
	Cached     count `json:"cached_tokens"`
	CacheWrite count `json:"cache_write_tokens"`
	Audio      count `json:"audio_tokens"`
	Image      count `json:"image_tokens"`
	Writes     struct {
		Long count `json:"ttl_12h_tokens"`
	} `json:"cache_write_tokens_details"`
}

// openAICounts takes the dearer kinds out of each total first, since nothing says how the details overlap.
func openAICounts(input, output, total count, in, out tokenDetails) (c price.Counts) {
	// Some compatible servers count reasoning in the total only.
	c[price.Input], c[price.Output] = int64(input), max(int64(output), int64(total)-int64(input))
	c[price.AudioInput] = take(&c[price.Input], int64(in.Audio))
	c[price.CacheWrite] = take(&c[price.Input], int64(in.CacheWrite))
	c[price.CacheWrite1h] = take(&c[price.CacheWrite], int64(in.Writes.Long))
	c[price.CacheRead] = take(&c[price.Input], int64(in.Cached))
	c[price.ImageInput] = take(&c[price.Input], int64(in.Image))
	c[price.AudioOutput] = take(&c[price.Output], int64(out.Audio))
	c[price.ImageOutput] = take(&c[price.Output], int64(out.Image))
	return c
}

// chat reads Chat Completions, and embeddings, whose usage has the same names.
type chat struct {
	meter      *Meter
	embeddings bool

	raw, tier []byte
	current   bool // no choice has come after the usage
	final     bool

	// Of the current document.
	hasUsage, hasChoices bool
}

func (c *chat) fields() object {
	return object{
		"usage": {value: func(raw []byte) {
			if raw[0] == '{' {
				c.raw, c.hasUsage = append(c.raw[:0], raw...), true
			}
		}},
		"service_tier": keep(&c.tier),
		"choices":      {each: &field{start: func(byte) { c.hasChoices = true }}},
	}
}

func (c *chat) end() {
	if c.hasUsage || c.hasChoices {
		c.current = c.hasUsage
		c.final = c.hasUsage && (!c.hasChoices || !c.meter.isEvents)
	}
	c.hasUsage, c.hasChoices = false, false
}

func (c *chat) usage() (price.Usage, bool) {
	var u struct {
		Input         *count       `json:"prompt_tokens"`
		Output        *count       `json:"completion_tokens"`
		Total         count        `json:"total_tokens"`
		InputDetails  tokenDetails `json:"prompt_tokens_details"`
		OutputDetails tokenDetails `json:"completion_tokens_details"`
	}
	if c.embeddings {
		u.Output = new(count)
	}
	// Compatible servers put the usage beside the last choice, or a running total beside each.
	final := c.final || c.current && c.meter.done && !c.meter.failed
	if !final || !decode(c.raw, &u) || u.Input == nil || u.Output == nil {
		return price.Usage{}, false
	}
	counts := openAICounts(*u.Input, *u.Output, u.Total, u.InputDetails, u.OutputDetails)
	return price.Usage{Parts: []price.Part{{Counts: counts}}, Tier: unquote(c.tier)}, true
}

// responses reads the Responses API. An event holds under "response" what an unstreamed answer holds itself.
type responses struct {
	meter *Meter

	event            []byte
	current, last    response
	streamedSearches int64
	isSearch         bool // the current event's item
}

type response struct {
	usage, tier, status, tools []byte
	searches                   int64
}

func (r *responses) fields() object {
	const search = `"web_search_call"`
	answer := func() object {
		return object{
			"usage":        keep(&r.current.usage),
			"service_tier": keep(&r.current.tier),
			"status":       keep(&r.current.status),
			"tool_usage":   keep(&r.current.tools),
			"output": {each: &field{object: object{"type": {value: func(raw []byte) {
				if string(raw) == search {
					r.current.searches++
				}
			}}}}},
		}
	}
	fields := answer()
	fields["response"] = &field{object: answer()}
	fields["type"] = keep(&r.event)
	fields["item"] = &field{object: object{"type": {value: func(raw []byte) { r.isSearch = string(raw) == search }}}}
	return fields
}

func (r *responses) end() {
	event, status := string(r.event), string(r.current.status)
	switch {
	case event == `"response.output_item.done"` && r.isSearch:
		r.streamedSearches++
	case event == `"response.completed"`, event == `"response.incomplete"`, event == `"response.failed"`,
		!r.meter.isEvents && status != `"queued"` && status != `"in_progress"`:
		r.last = r.current
	}
	if event == `"error"` || event == `"response.failed"` || status == `"failed"` {
		r.meter.failed = true
	}
	r.event, r.current, r.isSearch = r.event[:0], response{}, false
}

type responseTokens struct {
	Input         *count       `json:"input_tokens"`
	Output        *count       `json:"output_tokens"`
	Total         count        `json:"total_tokens"`
	InputDetails  tokenDetails `json:"input_tokens_details"`
	OutputDetails tokenDetails `json:"output_tokens_details"`
}

func (t responseTokens) counts() price.Counts {
	return openAICounts(*t.Input, *t.Output, t.Total, t.InputDetails, t.OutputDetails)
}

func (r *responses) usage() (u price.Usage, ok bool) {
	var tokens responseTokens
	if !decode(r.last.usage, &tokens) || tokens.Input == nil || tokens.Output == nil {
		return u, false
	}
	var tools struct {
		Images responseTokens `json:"image_gen"`
		Search struct {
			Requests count `json:"num_requests"`
		} `json:"web_search"`
	}
	if r.last.tools != nil && !decode(r.last.tools, &tools) {
		return u, false
	}
	u.Parts = []price.Part{{Counts: tokens.counts()}}
	// The answer does not say which model made its images, so the tool's name stands for it.
	if images := tools.Images; images.Input != nil && images.Output != nil && images.counts() != (price.Counts{}) {
		u.Parts = append(u.Parts, price.Part{Model: "image_generation", Counts: images.counts()})
	}
	// Some servers leave the output out of the last event.
	u.Searches = max(r.last.searches, r.streamedSearches, int64(tools.Search.Requests))
	u.Tier = unquote(r.last.tier)
	return u, true
}
