package main

import (
	"math/rand/v2"
	"slices"
)

// A step is the faults that run together, each with the seed of its own choices.
type step []seededFault

type seededFault struct {
	fault
	seed uint64
}

// A schedule generates the steps of a run. They depend on its seed alone, not on timing.
type schedule struct {
	random    *rand.Rand
	faults    []fault
	remaining []fault // shuffled, so each fault is the primary of one step before any repeats
}

// newSchedule begins with a snapshot, whichever faults follow, so that every run has an install.
func newSchedule(seed uint64, chosen []fault) *schedule {
	return &schedule{random: rand.New(rand.NewPCG(seed, 0)), faults: chosen, remaining: faults[:1]}
}

func (s *schedule) next() step {
	if len(s.remaining) == 0 {
		s.remaining = slices.Clone(s.faults)
		s.random.Shuffle(len(s.remaining), func(i, j int) { s.remaining[i], s.remaining[j] = s.remaining[j], s.remaining[i] })
	}
	primary := s.remaining[0]
	s.remaining = s.remaining[1:]
	return s.around(primary)
}

// around returns a step with primary, and any other faults that can run with it.
func (s *schedule) around(primary fault) step {
	next := step{{primary, s.random.Uint64()}}
	for s.random.IntN(2) == 0 {
		compatible := slices.DeleteFunc(slices.Clone(s.faults), func(f fault) bool { return !next.accepts(f) })
		if len(compatible) == 0 {
			break
		}
		next = append(next, seededFault{pick(s.random, compatible...), s.random.Uint64()})
	}
	return next
}

func (s step) has(name string) bool {
	return slices.ContainsFunc(s, func(f seededFault) bool { return f.name == name })
}

func (s step) accepts(f fault) bool {
	return !slices.ContainsFunc(s, func(other seededFault) bool {
		if f.class == classBenign || other.class == classBenign {
			return f.name == other.name
		}
		return f.class == other.class || f.class == classExclusive || other.class == classExclusive
	})
}
