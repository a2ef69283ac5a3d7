package permit

import (
	"context"
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/util/watch"
)

// missionInterval is how often a MissionWatch reads. No route waits for a mission to change.
const missionInterval = 250 * time.Millisecond

// A MissionWatch tells a process that is no action, and so has no lease, when it must stop.
type MissionWatch struct {
	Agent   *client.Client
	Mission string
	// Timeout is how long the process may go on without a reply from the cluster.
	Timeout time.Duration
}

// Check returns a *Stopped if the mission is not active or the tenant is halted. An agent that
// has lost its part in the mission gets the cluster's refusal.
func (w MissionWatch) Check(ctx context.Context) error {
	mission, err := w.Agent.Mission(ctx, w.Mission)
	if err != nil {
		return err
	}
	if mission.Status != api.MissionActive {
		return &Stopped{api.Code("MISSION_" + mission.Status)}
	}
	tenant, err := w.Agent.Tenant(ctx)
	if err == nil && tenant.Halted {
		return &Stopped{api.CodeTenantHalted}
	}
	return err
}

// Wait follows a Check that passed. It returns a *Stopped once the process must stop, or nil when ctx ends.
func (w MissionWatch) Wait(ctx context.Context) error {
	for deadline := time.Now().Add(w.Timeout); watch.Sleep(ctx, min(missionInterval, w.Timeout/3)); {
		sent := time.Now()
		if sent.After(deadline) {
			return &Stopped{api.CodeUnavailable}
		}
		bounded, cancel := context.WithDeadline(ctx, deadline)
		err := w.Check(bounded)
		cancel()
		switch _, stopped := errors.AsType[*Stopped](err); {
		case stopped:
			return err
		case Refused(err):
			return &Stopped{client.CodeOf(err)}
		case err == nil:
			deadline = sent.Add(w.Timeout)
		}
	}
	return nil
}
