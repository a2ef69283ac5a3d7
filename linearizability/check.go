package linearizability

import (
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// shortestAdmission is the earliest that an admission may expire: its 30
// seconds, less the second by which the cluster's clocks may differ.
const shortestAdmission = 29 * time.Second

// A Result names the missions that did not pass.
type Result struct {
	// Illegal missions have no order of their operations that the model allows.
	Illegal []string
	// Undecided missions were not finished in time, which counts as a failure.
	Undecided []string
}

// Err is nil if every mission is linearizable.
func (r Result) Err() error {
	switch {
	case len(r.Illegal) > 0:
		return fmt.Errorf("not linearizable: %s", listed(r.Illegal))
	case len(r.Undecided) > 0:
		return fmt.Errorf("the checker ran out of time: %s", listed(r.Undecided))
	}
	return nil
}

func listed(missions []string) string {
	const most = 5
	if len(missions) > most {
		return fmt.Sprintf("%d missions, first %.40q", len(missions), missions[:most])
	}
	return fmt.Sprintf("%.40q", missions)
}

// Check searches for a legal order of each mission's operations, for timeout at
// most in all. The error is for a history that is malformed.
func (h *History) Check(timeout time.Duration) (Result, error) {
	missions, err := h.missions()
	if err != nil {
		return Result{}, err
	}
	var result Result
	deadline := time.Now().Add(timeout)
	for _, name := range slices.Sorted(maps.Keys(missions)) {
		verdict := porcupine.Unknown
		if left := time.Until(deadline); left > 0 {
			verdict = porcupine.CheckOperationsTimeout(model, missions[name], left)
		}
		switch verdict {
		case porcupine.Illegal:
			result.Illegal = append(result.Illegal, name)
		case porcupine.Unknown:
			result.Undecided = append(result.Undecided, name)
		}
	}
	return result, nil
}

var seed = maphash.MakeSeed()

// model takes an *Operation as its input, which holds the output too.
var model = porcupine.Model{
	Init: func() any { return mission{} },
	Step: func(state, input, _ any) (bool, any) {
		next, legal := state.(mission).step(input.(*Operation))
		return legal, next
	},
	Hash: func(state any) uint64 { return maphash.Comparable(seed, state.(mission)) },
	Partition: func(all []porcupine.Operation) [][]porcupine.Operation {
		missions := map[string][]porcupine.Operation{}
		for _, o := range all {
			name := o.Input.(*Operation).Mission
			missions[name] = append(missions[name], o)
		}
		return slices.Collect(maps.Values(missions))
	},
	DescribeOperation: func(input, _ any) string { return input.(*Operation).describe() },
	DescribeState: func(state any) string {
		m := state.(mission)
		return strings.Trim(fmt.Sprintf("%+v", m.view()), "{}")
	},
}

// missions groups the informative operations by mission.
func (h *History) missions() (map[string][]porcupine.Operation, error) {
	missions, ends := map[string][]porcupine.Operation{}, map[string]time.Duration{}
	for i := range h.Operations {
		o := &h.Operations[i]
		if err := o.validate(); err != nil {
			return nil, fmt.Errorf("operation %d: %w", i+1, err)
		}
		if o.informative() {
			missions[o.Mission] = append(missions[o.Mission], o.timed())
			ends[o.Mission] = max(ends[o.Mission], o.Return)
		}
	}
	for _, o := range h.Operations {
		mayHold := o.Request.Kind == Admit && (o.Code == OK || o.Code == Unknown)
		if at := o.Call + shortestAdmission; mayHold && at <= ends[o.Mission] {
			expiry := &Operation{Client: o.Client, Mission: o.Mission, Call: at, Request: Request{Kind: expire, Ticket: o.Request.Ticket}, Code: Unknown}
			missions[o.Mission] = append(missions[o.Mission], expiry.timed())
		}
	}
	return missions, nil
}

// informative reports whether the operation constrains the mission's state.
func (o *Operation) informative() bool {
	return o.Code != Unavailable && (o.Code != Unknown || o.Request.Kind != Read)
}

// timed leaves an unknown outcome open for ever. Placed after all the others,
// it represents one that never took effect.
func (o *Operation) timed() porcupine.Operation {
	timed := porcupine.Operation{ClientId: o.Client, Input: o, Call: int64(o.Call), Return: int64(o.Return)}
	if o.Code == Unknown {
		timed.Return = math.MaxInt64
	}
	return timed
}
