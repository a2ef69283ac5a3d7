package providers

import (
	"context"
	"fmt"
	"testing"
)

const (
	prompt      = "Name a prime number. "
	outputLimit = 4096
)

type request struct {
	model, prompt  string
	stream, search bool
	// onText, if set, is called with each piece of a stream's text.
	onText func(string)
}

// An answer is what an SDK has read.
type answer struct {
	text  string
	usage []usage
}

func (a *answer) add(r request, text string) {
	if a.text += text; text != "" && r.onText != nil {
		r.onText(text)
	}
}

// A refusal is what an SDK's own error type says. Its status is 0 for any other error.
type refusal struct {
	status  int
	message string
}

// A route is a billed route, called through its provider's SDK.
type route struct {
	name    string
	call    func(context.Context, endpoint, request) (answer, error)
	refusal func(error) refusal
}

var routes = []route{
	{"chat", openaiChat, openaiRefusal},
	{"responses", openaiResponses, openaiRefusal},
	{"embeddings", openaiEmbeddings, openaiRefusal},
	{"anthropic", anthropicMessages, anthropicRefusal},
	{"gemini", geminiContent, geminiRefusal},
}

// eachRoute runs a parallel test of each route, streamed and not.
func eachRoute(t *testing.T, test func(*testing.T, route, request)) {
	t.Parallel()
	for _, r := range routes {
		for _, stream := range []bool{false, true} {
			if !stream || r.name != "embeddings" {
				t.Run(fmt.Sprintf("%s,stream=%t", r.name, stream), func(t *testing.T) {
					t.Parallel()
					test(t, r, request{model: "example", prompt: prompt, stream: stream})
				})
			}
		}
	}
}
