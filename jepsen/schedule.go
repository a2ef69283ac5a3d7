package main

import (
	"math/rand/v2"
	"slices"
)

// A step is the faults that run together, each with the seed of its own choices.
type step []seeded

type seeded struct {
	fault
	seed uint64
}

// A schedule deals the steps of a run. They depend on its seed alone, not on timing.
type schedule struct {
	random *rand.Rand
	faults []fault
	deck   []fault // each fault leads one step before any leads another
}

// newSchedule begins with a snapshot, whichever faults follow, so that every run has an install.
func newSchedule(seed uint64, chosen []fault) *schedule {
	return &schedule{random: rand.New(rand.NewPCG(seed, 0)), faults: chosen, deck: faults[:1]}
}

func (s *schedule) next() step {
	if len(s.deck) == 0 {
		s.deck = slices.Clone(s.faults)
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	lead := s.deck[0]
	s.deck = s.deck[1:]
	next := step{{lead, s.random.Uint64()}}
	for s.random.IntN(2) == 0 {
		fitting := slices.DeleteFunc(slices.Clone(s.faults), func(f fault) bool { return !next.takes(f) })
		if len(fitting) == 0 {
			break
		}
		next = append(next, seeded{pick(s.random, fitting...), s.random.Uint64()})
	}
	return next
}

func (s step) takes(f fault) bool {
	return !slices.ContainsFunc(s, func(other seeded) bool {
		if f.nature == mild || other.nature == mild {
			return f.name == other.name
		}
		return f.nature == other.nature || f.nature == needsWork || other.nature == needsWork
	})
}
