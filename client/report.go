package client

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
)

// Report yields the pages of a report on the actions that the caller may read. Groups come in one
// page. All pages reflect the same moment. An error is the last thing that it yields.
func (c *Client) Report(ctx context.Context, query api.ReportQuery) iter.Seq2[api.Report, error] {
	return func(yield func(api.Report, error) bool) {
		for q := query; ; {
			page, err := c.reportPage(ctx, q)
			if !yield(page, err) || err != nil || page.Next == 0 {
				return
			}
			q.After, q.Size = page.Next, page.Size
		}
	}
}

func (c *Client) reportPage(ctx context.Context, q api.ReportQuery) (api.Report, error) {
	token, err := c.readToken()
	if err != nil {
		return api.Report{}, err
	}
	params := url.Values{}
	for name, value := range map[string]string{"by": strings.Join(q.By, ","), "zone": q.Zone, "mission": q.Mission, "agent": q.Agent,
		"credential": q.Credential, "class": q.Class, "approver": q.Approver, "status": q.Status} {
		if value != "" {
			params.Set(name, value)
		}
	}
	for name, value := range map[string]int64{"since": q.Since, "until": q.Until, "min_cost_micros": q.MinCostMicros, "cost_below_micros": q.CostBelowMicros,
		"after": q.After, "size": q.Size} {
		if value != 0 {
			params.Set(name, strconv.FormatInt(value, 10))
		}
	}
	if q.Totals {
		params.Set("totals", "true")
	}
	page, err := fetch[api.Report](ctx, c, readRequest{target: api.PathReport + "?" + params.Encode(), token: token})
	if err == nil && page.Next != 0 && page.Next <= q.After {
		return api.Report{}, errors.New("the pages of the report do not advance")
	}
	return page, err
}
