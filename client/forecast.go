package client

import (
	"context"
	"iter"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
)

// Preview asks how an action would be decided, as it is and in seven variants.
// It spends nothing, and its answer is not certified and authorizes nothing.
func (c *Client) Preview(ctx context.Context, args api.AdmitArgs, input *string) (api.Preview, error) {
	bindInput(&args.Action, input)
	cmd, err := c.Prepare(api.OpPreview, args, input)
	if err != nil {
		return api.Preview{}, err
	}
	return fetch[api.Preview](ctx, c, readRequest{target: "/fabric/contracts/forecast", body: cmd.body})
}

// Policy reads the tenant's forecast policy.
func (c *Client) Policy(ctx context.Context) (api.PolicyView, error) {
	return read[api.PolicyView](ctx, c, api.Query{Route: api.RoutePolicy})
}

// SetPolicy replaces the tenant's forecast policy. The signer must be an operator.
func (c *Client) SetPolicy(ctx context.Context, policy forecast.Policy) (Certified[api.PolicyResult], error) {
	return do[api.PolicyResult](ctx, c, api.OpPolicySet, api.PolicyArgs{Policy: policy}, nil)
}

// Calibration compares the tenant's forecasts with its observed outcomes.
func (c *Client) Calibration(ctx context.Context) (api.CalibrationView, error) {
	return read[api.CalibrationView](ctx, c, api.Query{Route: api.RouteCalibration})
}

// Quarantine lists the notes that no agent may read.
func (c *Client) Quarantine(ctx context.Context) iter.Seq2[api.QuarantineView, error] {
	return list[api.QuarantineView](ctx, c, api.Query{Route: api.RouteQuarantine})
}

// ReleaseMemory makes a quarantined note readable. The signer must be a human.
func (c *Client) ReleaseMemory(ctx context.Context, args api.MemoryReleaseArgs) (Certificate, error) {
	return c.Do(ctx, api.OpMemoryRelease, args)
}
