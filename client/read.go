package client

import (
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

const tokenLifetime = 10 * time.Minute

// readToken reuses a token for half its lifetime, since signing may need a person.
// It uses the wall clock, as the cluster does: the monotonic clock stops while the
// machine is suspended.
func (c *Client) readToken() (string, error) {
	c.tokenMu.Lock()
	defer c.tokenMu.Unlock()
	if now := c.config.Now(); now.UnixMilli() >= c.tokenRenewAt {
		signed, err := contract.Sign(c.config.Signer, contract.DomainReadToken,
			api.ReadToken{Cluster: c.Cluster(), Tenant: c.config.Tenant, ExpiresAt: now.Add(tokenLifetime).UnixMilli()})
		if err != nil {
			return "", err
		}
		c.token, c.tokenRenewAt = base64.RawURLEncoding.EncodeToString(cj1.MustMarshal(signed)), now.Add(tokenLifetime/2).UnixMilli()
	}
	return c.token, nil
}

func read[T any](ctx context.Context, c *Client, q api.Query) (result T, err error) {
	target, err := targetOf(q)
	if err != nil {
		return result, err
	}
	token, err := c.readToken()
	if err != nil {
		return result, err
	}
	return fetch[T](ctx, c, readRequest{target: target, token: token, wait: time.Duration(q.WaitMS) * time.Millisecond})
}

// A readRequest changes nothing. It is a GET with a token, or a POST of a body.
type readRequest struct {
	target, token string
	body          []byte
	wait          time.Duration
}

func fetch[T any](ctx context.Context, c *Client, request readRequest) (result T, err error) {
	var done bool
	var failure error
	failOver(ctx, c, call[T]{
		wait: request.wait,
		try:  func(ctx context.Context, to *endpoint) (T, error) { return fetchOnce[T](ctx, c, to, request) },
		judge: func(_ context.Context, _ *endpoint, got T, gotErr error) verdict {
			v := readVerdict(gotErr)
			result, err, done, failure = got, gotErr, v == finish, moreInformative(failure, gotErr)
			return v
		},
	})
	if !done {
		return result, unavailableError(ctx, failure)
	}
	return result, err
}

func fetchOnce[T any](ctx context.Context, c *Client, to *endpoint, request readRequest) (T, error) {
	var result, none T
	reply, err := c.exchange(ctx, to, request.target, request.token, request.body)
	if err != nil {
		return none, err
	}
	if reply.Code != api.CodeOK {
		return none, c.refusal(reply)
	}
	if err := cj1.UnmarshalLoose(reply.Result, &result); err != nil {
		return none, fmt.Errorf("decode the answer of %s: %w", to.url+request.target, err)
	}
	return result, nil
}

// targetOf returns the path and parameters of a query.
func targetOf(q api.Query) (string, error) {
	path, params := string(q.Route), url.Values{}
	for _, part := range []struct{ name, value string }{{"mission", q.Mission}, {"id", q.ID}, {"status", q.Status}, {"after", q.After}} {
		switch placeholder := "{" + part.name + "}"; {
		case strings.Contains(path, placeholder):
			if part.value == "" {
				return "", errorf(api.CodeMalformed, "the %s to read is empty", part.name)
			}
			path = strings.Replace(path, placeholder, url.PathEscape(part.value), 1)
		case part.value != "":
			params.Set(part.name, part.value)
		}
	}
	if q.WaitMS > 0 {
		params.Set("wait_ms", strconv.FormatInt(q.WaitMS, 10))
	}
	if len(params) > 0 {
		path += "?" + params.Encode()
	}
	return path, nil
}

// list yields every item of a route, fetching pages as they are needed. An
// error is the last thing that it yields.
func list[T any](ctx context.Context, c *Client, first api.Query) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for q := first; ; {
			page, err := read[api.Page[T]](ctx, c, q)
			if err == nil && page.Next != "" && page.Next == q.After {
				err = fmt.Errorf("the pages of %s do not advance", q.Route)
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if q.After = page.Next; q.After == "" {
				return
			}
		}
	}
}

// Collect gathers a whole list, such as that of Missions.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// EndpointStatus is one node's own view, or in Err why it gave none.
type EndpointStatus struct {
	Endpoint string
	Status   api.NodeStatus
	Err      error
}

// Status asks every node once, and answers in the order of the endpoints. It
// works without a quorum.
func (c *Client) Status(ctx context.Context) []EndpointStatus {
	token, err := c.readToken()
	ctx, cancel := context.WithTimeout(ctx, min(c.config.AttemptTimeout, c.config.Timeout))
	defer cancel()
	statuses := make([]EndpointStatus, len(c.endpoints))
	var wg sync.WaitGroup
	for i, to := range c.endpoints {
		s := &statuses[i]
		if s.Endpoint, s.Err = to.url, err; err != nil {
			continue
		}
		wg.Go(func() {
			s.Status, s.Err = fetchOnce[api.NodeStatus](ctx, c, to, readRequest{target: "/fabric/status", token: token})
			if CodeOf(s.Err) == "" {
				s.Err = errorf(api.CodeUnavailable, "%w", s.Err)
			}
		})
	}
	wg.Wait()
	return statuses
}
