package crosscheck

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// After random versions, waits and refunds, the verifier must find exactly the room that the cluster shows.
func TestTheVerifierFindsTheSameRoomInLimits(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		for excess, reason := range []string{"", "OVERSPEND"} {
			t.Run(fmt.Sprint(seed, reason), func(t *testing.T) {
				tryForgery(t, fsmtest.New(t), reason, func(f forger) {
					f.spendUnderChangingLimits(rand.New(rand.NewPCG(seed, 1)))
					room := contract.Unlimited
					for _, l := range f.View("m").Limits {
						room = min(room, l.Amount-l.Used-l.Held)
					}
					f.admit("agent", room)
					f.setTokens(int(room) + excess)
				})
			})
		}
	}
}

func (f forger) spendUnderChangingLimits(r *rand.Rand) {
	const hour = 3_600_000
	// Seven amounts of up to 9 always fit, and what is left stays below the cost that needs approval.
	revise := func() {
		f.Update("m", func(m *contract.Mission) {
			m.ExpiresAt, m.Objective, m.Limits = f.Now+9999*hour, fmt.Sprint(len(f.Journal)), nil
			m.Budget[contract.MaxTokens] = contract.Unlimited
			for _, i := range r.Perm(4)[:1+r.IntN(2)] {
				w := contract.Windows()[i]
				m.Limits = append(m.Limits, contract.Limit{Dimension: "max_tokens", Amount: 69, Window: w, OffsetMS: w.Offset(-hour * r.Int64N(2))})
			}
		}).OK()
	}
	var running []string
	for range 7 {
		revise()
		f.Wait([]int64{1, 1, 1, 1, hour, 15 * hour, 200 * hour}[r.IntN(7)])
		running = append(running, f.Invoke("agent", "m", fsmtest.Spend(1+r.Int64N(9))).ID())
		if i := r.IntN(2 * len(running)); i < len(running) && running[i] != "" {
			f.Report("executor", "m", running[i], api.Succeeded, costing("tokens", 1+r.Int64N(9))).OK()
			running[i] = ""
		}
	}
	revise()
}
