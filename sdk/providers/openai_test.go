package providers

import (
	"context"
	"errors"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

func (e endpoint) openai() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(e.url+"/openai/v1"), option.WithAPIKey(e.key)))
}

func openaiChat(ctx context.Context, e endpoint, r request) (a answer, err error) {
	params := openai.ChatCompletionNewParams{Model: r.model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(r.prompt)}}
	var u openai.CompletionUsage
	if r.stream {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		stream := e.openai().Chat.Completions.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			u = stream.Current().Usage
			for _, choice := range stream.Current().Choices {
				a.add(r, choice.Delta.Content)
			}
		}
		err = stream.Err()
	} else {
		completion, err := e.openai().Chat.Completions.New(ctx, params)
		if err != nil {
			return a, err
		}
		a.text, u = completion.Choices[0].Message.Content, completion.Usage
	}
	d := u.PromptTokensDetails
	a.usage = []usage{{model: r.model, input: u.PromptTokens - d.CachedTokens - d.CacheWriteTokens - d.AudioTokens,
		cacheRead: d.CachedTokens, cacheWrite: d.CacheWriteTokens, audio: d.AudioTokens, output: u.CompletionTokens}}
	return a, err
}

func responseParams(r request) responses.ResponseNewParams {
	params := responses.ResponseNewParams{Model: r.model, Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(r.prompt)}}
	if r.search {
		params.Tools = []responses.ToolUnionParam{responses.ToolParamOfWebSearch(responses.WebSearchToolTypeWebSearch)}
	}
	return params
}

func openaiResponses(ctx context.Context, e endpoint, r request) (a answer, err error) {
	var response *responses.Response
	if r.stream {
		stream := e.openai().Responses.NewStreaming(ctx, responseParams(r))
		defer stream.Close()
		for response = new(responses.Response); stream.Next(); {
			event := stream.Current()
			if response = &event.Response; event.Type == "response.output_text.delta" {
				a.add(r, event.Delta)
			}
		}
		err = stream.Err()
	} else if response, err = e.openai().Responses.New(ctx, responseParams(r)); err != nil {
		return a, err
	} else {
		a.text = response.OutputText()
	}
	d := response.Usage.InputTokensDetails
	u := usage{model: r.model, input: response.Usage.InputTokens - d.CachedTokens - d.CacheWriteTokens,
		cacheRead: d.CachedTokens, cacheWrite: d.CacheWriteTokens, output: response.Usage.OutputTokens}
	for _, item := range response.Output {
		if item.Type == "web_search_call" {
			u.searches++
		}
	}
	a.usage = []usage{u}
	return a, err
}

func openaiEmbeddings(ctx context.Context, e endpoint, r request) (answer, error) {
	result, err := e.openai().Embeddings.New(ctx, openai.EmbeddingNewParams{Model: r.model, Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String(r.prompt)}})
	if err != nil {
		return answer{}, err
	}
	return answer{usage: []usage{{model: r.model, input: result.Usage.PromptTokens}}}, nil
}

func openaiRefusal(err error) refusal {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return refusal{e.StatusCode, e.Message}
	}
	return refusal{}
}

func openaiCount(ctx context.Context, e endpoint) (int64, error) {
	count, err := e.openai().Responses.InputTokens.Count(ctx, responses.InputTokenCountParams{
		Model: openai.String("example"), Input: responses.InputTokenCountParamsInputUnion{OfString: openai.String(prompt)}})
	if err != nil {
		return 0, err
	}
	return count.InputTokens, nil
}

func openaiModels(ctx context.Context, e endpoint) (int64, error) {
	page, err := e.openai().Models.List(ctx)
	if err != nil {
		return 0, err
	}
	return int64(len(page.Data)), nil
}
