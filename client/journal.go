package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// Journal yields the records that the filter selects and the caller may read,
// fetching pages as they are needed. An error is the last thing that it yields.
// The entries carry no certificate; Record gives one.
func (c *Client) Journal(ctx context.Context, filter api.JournalFilter) iter.Seq2[api.JournalEntry, error] {
	return func(yield func(api.JournalEntry, error) bool) {
		for f := filter; ; {
			entries, next, err := c.journalPage(ctx, f)
			if err != nil {
				yield(api.JournalEntry{}, err)
				return
			}
			for _, entry := range entries {
				if !yield(entry, nil) {
					return
				}
			}
			if f.After = next; next == 0 {
				return
			}
		}
	}
}

// journalPage returns a page, and the After of the next one or else zero.
func (c *Client) journalPage(ctx context.Context, f api.JournalFilter) ([]api.JournalEntry, int64, error) {
	if err := f.Validate(); err != nil {
		return nil, 0, errorf(api.CodeMalformed, "%w", err)
	}
	token, err := c.readToken()
	if err != nil {
		return nil, 0, err
	}
	page, err := fetch[api.Page[api.JournalEntry]](ctx, c, readRequest{target: filterTarget(api.PathJournal, f), token: token})
	if err != nil || page.Next == "" {
		return page.Items, 0, err
	}
	next, err := strconv.ParseInt(page.Next, 10, 64)
	if err != nil || next <= 0 || next == f.After || f.After != 0 && (next < f.After) != f.Newest {
		return nil, 0, errors.New("the pages of the journal do not advance")
	}
	return page.Items, next, nil
}

func filterTarget(path string, f api.JournalFilter) string {
	params := url.Values{}
	for name, value := range map[string]string{"mission": f.Mission, "agent": f.Agent, "kind": string(f.Kind),
		"verdict": string(f.Verdict), "authorization": f.Authorization} {
		if value != "" {
			params.Set(name, value)
		}
	}
	for name, value := range map[string]int64{"since": f.Since, "until": f.Until, "after": f.After, "limit": int64(f.Limit)} {
		if value != 0 {
			params.Set(name, strconv.FormatInt(value, 10))
		}
	}
	if f.Newest {
		params.Set("order", "newest")
	}
	return path + "?" + params.Encode()
}

// Record returns the record at an index of the journal, with a fresh receipt
// that has been verified. A record that the caller may not read is
// api.CodeNotFound. The record of a refusal is not an error: see its Code.
func (c *Client) Record(ctx context.Context, index int64) (Certificate, error) {
	var certificate Certificate
	err := c.readVerified(ctx, fmt.Sprintf("%s/%d", api.PathJournal, index), func(ctx context.Context, reply api.Reply) error {
		if reply.Receipt == nil || reply.Receipt.Index != index {
			return fmt.Errorf("the receipt for record %d is missing", index)
		}
		if err := c.verify(ctx, *reply.Receipt); err != nil {
			return err
		}
		certificate = Certificate{Receipt: *reply.Receipt}
		if err := cj1.UnmarshalLoose([]byte(reply.Receipt.Record), &certificate.Record); err != nil {
			return err
		}
		return certificate.Record.AddDetails(reply.Receipt.Details)
	})
	if err != nil {
		return Certificate{}, err
	}
	return certificate, nil
}

// readVerified is a read that fails over to the next node if a reply fails check.
func (c *Client) readVerified(ctx context.Context, target string, check func(context.Context, api.Reply) error) error {
	token, err := c.readToken()
	if err != nil {
		return err
	}
	var done bool
	var failure error
	badEndpoints := map[string]bool{}
	failOver(ctx, c, call[api.Reply]{
		try: func(ctx context.Context, to *endpoint) (api.Reply, error) {
			return c.exchange(ctx, to, target, token, nil)
		},
		judge: func(ctx context.Context, from *endpoint, reply api.Reply, gotErr error) verdict {
			if err = gotErr; err == nil && reply.Code != api.CodeOK {
				err, done = c.refusal(reply), !transient(reply.Code)
			} else if err == nil {
				if err = check(ctx, reply); err != nil && !errors.Is(err, quorum.ErrSuperseded) && ctx.Err() == nil {
					err, badEndpoints[from.url] = fmt.Errorf("%s: %w: %w", from.url, ErrBadReceipt, err), true
				}
				done = err == nil || len(badEndpoints) == len(c.endpoints)
			}
			if failure = moreInformative(failure, err); done {
				return finish
			}
			return tryAnother
		},
	})
	if !done {
		return unavailableError(ctx, failure)
	}
	return err
}
