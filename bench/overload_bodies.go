package main

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const (
	largeSenders   = 40
	stalledSenders = 200
	stalledBytes   = 100 << 10 // what each sends first
)

// largeBodies returns senders with no key that the cluster knows. Their
// commands are well formed, so that a node decodes all of each.
func (c cain) largeBodies(ctx context.Context) (senders []sender, err error) {
	leader, _, err := c.leader(ctx)
	if err != nil {
		return nil, err
	}
	roots := c.profile.Config(nil).RootCAs
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, MaxIdleConnsPerHost: largeSenders}}

	signed, err := contract.Sign(fsmtest.Signer("stranger"), contract.DomainCommand, api.Command{
		Cluster: c.profile.Cluster, Tenant: c.Tenant, Op: api.OpOutcome, Nonce: strings.Repeat("n", 26), ExpiresAt: time.Now().Add(4 * time.Minute).UnixMilli(),
		Args: cj1.MustMarshal(api.OutcomeArgs{MissionID: "none", AuthorizationID: "a1", Status: api.Succeeded, Observation: fsmtest.DeepChanges()})})
	if err != nil {
		return nil, err
	}
	command := `{"command":` + string(cj1.MustMarshal(signed))
	bodies := []struct{ kind, path, text string }{
		{"an escaped input", "/fabric/commands", command + `,"input":"` + strings.Repeat(`\u0001`, api.MaxInputBytes) + `"}`},
		{"a batch", "/fabric/commands/batch", `{"commands":[` + strings.Repeat(command+"},", 25<<20/(len(command)+2)-1) + command + `}]}`},
	}
	// Half go to the leader, and half to one follower.
	endpoint := func(i int) string { return c.profile.Endpoints[(leader+i%2)%len(c.nodes)] }
	for i := range largeSenders {
		body := bodies[i/2%2]
		senders = append(senders, sender{body.kind, func(ctx context.Context) string {
			var text io.Reader = strings.NewReader(body.text)
			if i/4%2 == 1 {
				text = io.MultiReader(text) // which hides its length
			}
			return post(ctx, web, endpoint(i)+body.path, text)
		}})
	}
	for i := range stalledSenders {
		senders = append(senders, sender{"a stalled body", func(ctx context.Context) string {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			return post(ctx, web, endpoint(i)+"/fabric/commands", io.MultiReader(strings.NewReader(bodies[0].text[:stalledBytes]), stall{ctx}))
		}})
	}
	return senders, nil
}

// A stall is a reader that gives nothing until its context ends.
type stall struct{ ctx context.Context }

func (s stall) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

func post(ctx context.Context, web *http.Client, url string, body io.Reader) (result string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return err.Error()
	}
	response, err := web.Do(request)
	if err != nil {
		return "no answer"
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.Status
}
