package hookcmd

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/hook"
)

// remindTimeout is the longest that a prompt waits for a cluster that is down.
const remindTimeout = time.Second

// remind tells the user, through the host, that the mission is about to end or has ended.
func remind(ctx context.Context, a *app.App, g *hook.Governor, event *hook.Event) {
	_ = g.Remind(event, a.Stdout, func() string { // the next turn tries again
		ctx, cancel := context.WithTimeout(ctx, remindTimeout)
		defer cancel()
		m, err := g.Agent.Mission(ctx, g.Mission)
		switch now := time.Now().UnixMilli(); {
		case err != nil:
		case m.Status == api.MissionExpired:
			return "CAIN: the mission " + m.MissionID + " has ended, so every call is denied. To renew it, run 'cainctl quickstart' or 'cainctl mission apply --renew' in its folder."
		case app.EndsSoon(ctx, g.Agent, &m.MissionSummary, now):
			return "CAIN: " + app.ExpiryWarning(&m.MissionSummary, now) + "."
		}
		return ""
	})
}
