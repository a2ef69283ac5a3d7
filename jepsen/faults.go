package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A fault is one kind of failure. Its inject causes the failure, checks that it took
// effect, and undoes it.
type fault struct {
	name   string
	class  faultClass
	inject func(*injection) error
}

// A faultClass decides which faults can run together.
type faultClass int

const (
	classBenign    faultClass = iota // leaves the cluster working, and combines with any other
	classExclusive                   // needs a working cluster to fire or heal, so combines only with benign faults
	classProcess                     // combines with one network fault
	classNetwork
)

var faults = append([]fault{
	{"snapshot", classExclusive, (*injection).forceSnapshot},
	{"kill-leader", classExclusive, (*injection).killLeader},
	{"crash-point", classExclusive, (*injection).crashAtPoint},
	{"crash-restore", classExclusive, (*injection).crashInRestore},
	{"disk-error", classExclusive, (*injection).failDisk},
	{"torn-file", classExclusive, (*injection).tearFiles},
	{"power-cut", classExclusive, (*injection).cutPower},
	{"transfer", classExclusive, (*injection).transferLeadership},
	{"membership", classExclusive, (*injection).replaceMember},
	{"flap", classExclusive, (*injection).flap},
	{"kill-minority", classProcess, (*injection).killMinority},
	{"kill-all", classProcess, (*injection).killAll},
	{"pause", classProcess, (*injection).pause},
	{"partition", classNetwork, (*injection).partition},
	{"bridge", classNetwork, (*injection).bridge},
	{"one-way", classNetwork, (*injection).oneWay},
	{"delay", classBenign, (*injection).delay},
	{"drop-replies", classBenign, (*injection).dropReplies},
	{"clock", classBenign, (*injection).jumpClock},
}, damageFaults...)

var (
	// allFaults are those that "all" names.
	allFaults = append(slices.Clone(faults), upgradeFault)
	// knownFaults are those that can be chosen.
	knownFaults = append(slices.Clone(allFaults), forkFault, killGatewayFault)
)

func faultNames(list []fault) []string {
	names := make([]string, len(list))
	for i, f := range list {
		names[i] = f.name
	}
	return names
}

// parseFaults reads names with commas or spaces between them. "all" and "damage" each stand for several.
func parseFaults(text string) (chosen []fault, err error) {
	known := faultNames(knownFaults)
	for _, name := range splitList(strings.ToLower(text)) {
		named := map[string][]fault{"all": allFaults, "damage": damageFaults}[name]
		if i := slices.Index(known, name); i >= 0 {
			named = knownFaults[i : i+1]
		}
		if named == nil {
			return nil, fmt.Errorf("there is no fault %.40q; choose from all, damage, %s", name, strings.Join(known, ", "))
		}
		for _, f := range named {
			if !slices.Contains(faultNames(chosen), f.name) {
				chosen = append(chosen, f)
			}
		}
	}
	return chosen, nil
}

// An injection is one use of one fault.
type injection struct {
	ctx      context.Context
	cluster  *cluster
	workload *workload  // nil in a run of the gateway workload
	gateways []*gateway // nil in any other
	random   *rand.Rand
	// leader and followers are as they were when the injection began, the followers in random order.
	leader    *member
	followers []*member
	duration  time.Duration
	detail    string
}

func (in *injection) describef(format string, args ...any) { in.detail = fmt.Sprintf(format, args...) }

// notef adds to the description.
func (in *injection) notef(format string, args ...any) {
	in.detail = strings.TrimPrefix(in.detail+"; "+fmt.Sprintf(format, args...), "; ")
}

func (in *injection) allMembers() []*member { return append([]*member{in.leader}, in.followers...) }

// targetOrder returns the members with the leader first or last.
func (in *injection) targetOrder() []*member {
	members := in.allMembers()
	if in.random.IntN(3) == 0 {
		slices.Reverse(members)
	}
	return members
}

// split returns a minority, more often with the leader than not, and the rest.
func (in *injection) split() (minority, majority []*member) {
	members := in.targetOrder()
	size := 1 + in.random.IntN(len(members)/2)
	return members[:size], members[size:]
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}
