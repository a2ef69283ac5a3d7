package providers

import (
	"context"
	"errors"

	"google.golang.org/genai"
)

func (e endpoint) gemini(ctx context.Context) *genai.Models {
	client, err := genai.NewClient(ctx, &genai.ClientConfig{APIKey: e.key, HTTPOptions: genai.HTTPOptions{BaseURL: e.url + "/gemini"}})
	if err != nil {
		panic(err) // it only checks these settings
	}
	return client.Models
}

func geminiContent(ctx context.Context, e endpoint, r request) (a answer, err error) {
	read := func(response *genai.GenerateContentResponse, failure error) bool {
		if err = failure; err != nil {
			return false
		}
		a.add(r, response.Text())
		if u := response.UsageMetadata; u != nil {
			a.usage = []usage{{model: r.model, input: int64(u.PromptTokenCount - u.CachedContentTokenCount + u.ToolUsePromptTokenCount),
				cacheRead: int64(u.CachedContentTokenCount), output: int64(u.CandidatesTokenCount + u.ThoughtsTokenCount)}}
		}
		return true
	}
	if r.stream {
		e.gemini(ctx).GenerateContentStream(ctx, r.model, genai.Text(r.prompt), nil)(read)
	} else {
		read(e.gemini(ctx).GenerateContent(ctx, r.model, genai.Text(r.prompt), nil))
	}
	return a, err
}

func geminiRefusal(err error) refusal {
	e, _ := errors.AsType[genai.APIError](err)
	return refusal{e.Code, e.Message}
}

func geminiCount(ctx context.Context, e endpoint) (int64, error) {
	count, err := e.gemini(ctx).CountTokens(ctx, "example", genai.Text(prompt), nil)
	if err != nil {
		return 0, err
	}
	return int64(count.TotalTokens), nil
}

func geminiModels(ctx context.Context, e endpoint) (int64, error) {
	page, err := e.gemini(ctx).List(ctx, nil)
	return int64(len(page.Items)), err
}
