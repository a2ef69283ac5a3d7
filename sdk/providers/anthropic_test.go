package providers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

func (e endpoint) anthropic() *anthropic.Client {
	return new(anthropic.NewClient(option.WithBaseURL(e.url+"/anthropic"), option.WithAPIKey(e.key)))
}

// anthropicMessages uses the beta service, as coding agents do. Only its types have the iterations.
func anthropicMessages(ctx context.Context, e endpoint, r request) (a answer, err error) {
	params := anthropic.BetaMessageNewParams{Model: r.model, MaxTokens: outputLimit,
		Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(r.prompt))}}
	if r.search {
		params.Tools = []anthropic.BetaToolUnionParam{{OfWebSearchTool20250305: &anthropic.BetaWebSearchTool20250305Param{}}}
	}
	message := new(anthropic.BetaMessage)
	if r.stream {
		stream := e.anthropic().Beta.Messages.NewStreaming(ctx, params)
		defer stream.Close()
		for err == nil && stream.Next() {
			a.add(r, stream.Current().Delta.Text)
			err = message.Accumulate(stream.Current())
		}
		err = cmp.Or(err, stream.Err())
	} else if message, err = e.anthropic().Beta.Messages.New(ctx, params); err != nil {
		return a, err
	} else {
		for _, block := range message.Content {
			a.text += block.Text
		}
	}
	total := message.Usage
	// The totals leave some iterations out.
	for _, u := range total.Iterations {
		a.usage = append(a.usage, usage{model: cmp.Or(u.Model, r.model), input: u.InputTokens,
			cacheRead: u.CacheReadInputTokens, cacheWrite: u.CacheCreationInputTokens, output: u.OutputTokens})
	}
	if a.usage == nil {
		a.usage = []usage{{model: r.model, input: total.InputTokens,
			cacheRead: total.CacheReadInputTokens, cacheWrite: total.CacheCreationInputTokens, output: total.OutputTokens}}
	}
	a.usage[0].searches = total.ServerToolUse.WebSearchRequests
	return a, err
}

func anthropicRefusal(err error) refusal {
	var body anthropic.ErrorResponse
	if e, ok := errors.AsType[*anthropic.Error](err); ok && e.Type() != "" && json.Unmarshal([]byte(e.RawJSON()), &body) == nil {
		return refusal{e.StatusCode, body.Error.Message}
	}
	return refusal{}
}

func anthropicCount(ctx context.Context, e endpoint) (int64, error) {
	count, err := e.anthropic().Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: "example",
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))}})
	if err != nil {
		return 0, err
	}
	return count.InputTokens, nil
}

func anthropicModels(ctx context.Context, e endpoint) (int64, error) {
	page, err := e.anthropic().Models.List(ctx, anthropic.ModelListParams{})
	if err != nil {
		return 0, err
	}
	return int64(len(page.Data)), nil
}
