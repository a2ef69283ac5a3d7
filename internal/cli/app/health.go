package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// EndsSoon is missionfile.EndsSoon for an active mission. It reads the first version only if it has to.
func EndsSoon(ctx context.Context, c *client.Client, m *api.MissionSummary, now int64) bool {
	left := m.ExpiresAt - now
	if m.Status != api.MissionActive || left <= 0 || left > missionfile.ExpiryWarningMS {
		return false
	}
	for first, err := range c.Versions(ctx, m.MissionID) {
		return err == nil && missionfile.EndsSoon(first.At, m.ExpiresAt, now)
	}
	return false
}

// ExpiryWarning is the sentence for a mission that ends soon.
func ExpiryWarning(m *api.MissionSummary, now int64) string {
	return fmt.Sprintf("the mission %s ends in %s, on %s, and then every call is denied. To renew it, run 'cainctl quickstart' or 'cainctl mission apply --renew' in its folder",
		m.MissionID, RoughDuration(m.ExpiresAt-now), LocalTime(m.ExpiresAt))
}

// RoughDuration rounds milliseconds to days, hours or minutes.
func RoughDuration(ms int64) string {
	for _, unit := range []struct {
		name string
		ms   int64
	}{{"days", 24 * 3600e3}, {"hours", 3600e3}, {"minutes", 60e3}} {
		if ms >= 2*unit.ms {
			return fmt.Sprint((ms+unit.ms/2)/unit.ms, " ", unit.name)
		}
	}
	return yamlfile.FormatDuration(max(ms/1000, 1) * 1000)
}

// LocalTime writes Unix milliseconds by the user's clock, to the minute.
func LocalTime(ms int64) string { return time.UnixMilli(ms).Format("Mon 2 Jan 15:04 MST") }

// A Spent is a budget or a limit of which nothing is left.
type Spent struct {
	Dimension    contract.Dimension
	Used, Amount int64
	// Window and ResetsAt are set for a limit.
	Window   contract.Window
	ResetsAt int64
}

// SpentOf lists what a mission has used up. An amount of zero forbids, so it is not listed until it is overdrawn.
func SpentOf(m *api.MissionSummary) (all []Spent) {
	for d := range contract.Dimensions {
		if usage := m.Budget[d.String()]; d <= contract.MaxFailures {
			all = append(all, Spent{Dimension: d, Used: usage.Used, Amount: usage.Limit})
		}
	}
	for _, l := range m.Limits {
		d, _ := contract.ParseDimension(l.Dimension)
		all = append(all, Spent{d, l.Used, l.Amount, l.Window(), l.ResetsAt})
	}
	return slices.DeleteFunc(all, func(s Spent) bool { return s.Used == 0 || s.Used < s.Amount })
}

// StopsAll reports whether no action at all is admitted.
func (s Spent) StopsAll() bool { return s.Dimension == contract.MaxActions || s.Used > s.Amount }

// Format writes an amount as this budget or limit has it in a mission file.
func (s Spent) Format(amount int64) string {
	if s.Window == "" {
		return missionfile.FormatAmount(s.Dimension, amount)
	}
	return missionfile.FormatLimit(contract.Limit{Dimension: s.Dimension.String(), Amount: amount, Window: s.Window})
}

func (s Spent) String() string {
	use := fmt.Sprintf("%s is spent (%s of %s)", missionfile.BudgetName(s.Dimension), missionfile.FormatAmount(s.Dimension, s.Used), s.Format(s.Amount))
	if s.Window == "" {
		return "the budget " + use
	}
	return "the limit " + use + " until " + LocalTime(s.ResetsAt)
}
