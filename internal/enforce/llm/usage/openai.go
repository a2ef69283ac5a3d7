package usage

import "github.com/cain42/cain/internal/enforce/llm/price"

// tokenDetails splits one of OpenAI's totals, which includes them all.
type tokenDetails struct {
	Cached     count `json:"cached_tokens"`
	CacheWrite count `json:"cache_write_tokens"`
	Audio      count `json:"audio_tokens"`
	Image      count `json:"image_tokens"`
}

// openAICounts takes the dearer kinds out of each total first, since nothing says how the details overlap.
func openAICounts(input, output, total count, in, out tokenDetails) (c price.Counts) {
	// Some compatible servers count reasoning in the total only.
	c[price.Input], c[price.Output] = int64(input), max(int64(output), int64(total)-int64(input))
	c[price.AudioInput] = take(&c[price.Input], int64(in.Audio))
	c[price.CacheWrite] = take(&c[price.Input], int64(in.CacheWrite))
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
	if !c.final || !decode(c.raw, &u) || u.Input == nil || u.Output == nil {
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
	usage, tier, status, searchRequests []byte
	searches                            int64
}

func (r *responses) fields() object {
	const search = `"web_search_call"`
	answer := func() object {
		return object{
			"usage":        keep(&r.current.usage),
			"service_tier": keep(&r.current.tier),
			"status":       keep(&r.current.status),
			"tool_usage":   {object: object{"web_search": keep(&r.current.searchRequests)}},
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

func (r *responses) usage() (price.Usage, bool) {
	var u struct {
		Input         *count       `json:"input_tokens"`
		Output        *count       `json:"output_tokens"`
		Total         count        `json:"total_tokens"`
		InputDetails  tokenDetails `json:"input_tokens_details"`
		OutputDetails tokenDetails `json:"output_tokens_details"`
	}
	var search struct {
		Requests count `json:"num_requests"`
	}
	if !decode(r.last.usage, &u) || u.Input == nil || u.Output == nil || r.last.searchRequests != nil && !decode(r.last.searchRequests, &search) {
		return price.Usage{}, false
	}
	return price.Usage{
		Parts: []price.Part{{Counts: openAICounts(*u.Input, *u.Output, u.Total, u.InputDetails, u.OutputDetails)}},
		// Some servers leave the output out of the last event.
		Searches: max(r.last.searches, r.streamedSearches, int64(search.Requests)),
		Tier:     unquote(r.last.tier),
	}, true
}
