package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A fault's inject brings it about, makes sure that it fired, and undoes it.
type fault struct {
	name   string
	nature nature
	inject func(*turn) error
}

// nature decides which faults can run together.
type nature int

const (
	mild        nature = iota // leaves the cluster working, and goes with any other
	needsWork                 // fires or heals only while the cluster works
	onProcesses               // goes with one onLinks
	onLinks
)

var faults = []fault{
	{"snapshot", needsWork, (*turn).forceSnapshot},
	{"kill-leader", needsWork, (*turn).killLeader},
	{"crash-point", needsWork, (*turn).crashAtPoint},
	{"crash-restore", needsWork, (*turn).crashInRestore},
	{"disk-error", needsWork, (*turn).failDisk},
	{"bit-flip", needsWork, (*turn).flipBit},
	{"torn-file", needsWork, (*turn).tearFiles},
	{"power-cut", needsWork, (*turn).cutPower},
	{"transfer", needsWork, (*turn).transferLead},
	{"membership", needsWork, (*turn).replaceMember},
	{"flap", needsWork, (*turn).flap},
	{"kill-minority", onProcesses, (*turn).killMinority},
	{"kill-all", onProcesses, (*turn).killAll},
	{"pause", onProcesses, (*turn).pause},
	{"partition", onLinks, (*turn).partition},
	{"bridge", onLinks, (*turn).bridge},
	{"one-way", onLinks, (*turn).oneWay},
	{"delay", mild, (*turn).delay},
	{"drop-replies", mild, (*turn).dropReplies},
	{"clock", mild, (*turn).jumpClock},
}

func faultNames(list []fault) []string {
	names := make([]string, len(list))
	for i, f := range list {
		names[i] = f.name
	}
	return names
}

// parseFaults reads names with commas or spaces between them. None stands for all.
func parseFaults(text string) (chosen []fault, err error) {
	known := faultNames(faults)
	for _, name := range splitList(strings.ToLower(text)) {
		if name == "all" {
			return faults, nil
		}
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no fault %.40q; choose from %s", name, strings.Join(known, ", "))
		}
		if !slices.Contains(faultNames(chosen), name) {
			chosen = append(chosen, faults[i])
		}
	}
	return chosen, nil
}

// A turn is one injection of one fault.
type turn struct {
	ctx     context.Context
	cluster *cluster
	random  *rand.Rand
	// leader and followers are as they were when the turn began, the followers in random order.
	leader    *member
	followers []*member
	hold      time.Duration
	detail    string
}

func (t *turn) describef(format string, args ...any) { t.detail = fmt.Sprintf(format, args...) }

func (t *turn) everyone() []*member { return append([]*member{t.leader}, t.followers...) }

// lineUp returns the members with the leader first or last.
func (t *turn) lineUp() []*member {
	members := t.everyone()
	if t.random.IntN(3) == 0 {
		slices.Reverse(members)
	}
	return members
}

// split returns a minority, more often with the leader than not, and the rest.
func (t *turn) split() (minority, majority []*member) {
	members := t.lineUp()
	size := 1 + t.random.IntN(len(members)/2)
	return members[:size], members[size:]
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}
