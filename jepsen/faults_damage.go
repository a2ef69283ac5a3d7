package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/cain42/cain/internal/consensus/highwater"
)

// damageFaults need a cluster in which no node runs the previous release. Each damages a minority,
// and ends only when those nodes are replaced or sound again, so damage never adds up.
var damageFaults = []fault{
	{"bit-flip", classExclusive, func(in *injection) error { return in.damageAtRandom(flippedBit) }},
	{"lost-tail", classExclusive, func(in *injection) error { return in.damageAtRandom(pick(in.random, blankTail, rolledBackLog)) }},
	{"older-copy", classExclusive, func(in *injection) error { return in.damageAtRandom(olderFolder) }},
	{"voter-flip", classExclusive, (*injection).flipVoter},
	{"lost-tail-election", classExclusive, func(in *injection) error { return in.damageBeforeElection(pick(in.random, blankTail, rolledBackLog)) }},
	{"older-copy-election", classExclusive, func(in *injection) error { return in.damageBeforeElection(olderFolder) }},
}

func isDamage(f fault) bool { return slices.Contains(faultNames(damageFaults), f.name) }

// electionWait is how long damaged nodes get to do harm, unless they stop or commands are decided.
const electionWait = 4 * time.Second

func (in *injection) damageAtRandom(d damage) error {
	if in.random.IntN(3) == 0 {
		return in.damageBeforeElection(d)
	}
	victims, _ := in.split()
	return in.damageLagging(d, victims, in.random.IntN(2) == 0)
}

func (in *injection) flipVoter() error {
	victim := in.followers[0]
	for _, m := range in.followers {
		if slices.ContainsFunc(in.allMembers(), func(other *member) bool { return oneBitApart(m.ID, other.ID) }) {
			victim = m
		}
	}
	if err := await(in.ctx, victim.ID+" to have a snapshot", func() bool {
		paths, _ := filepath.Glob(filepath.Join(victim.dataDir(), "snapshots", "*[0-9]"))
		return len(paths) > 0
	}); err != nil {
		return err
	}
	return in.damageLagging(flippedVoter, []*member{victim}, true)
}

// damageLagging damages nodes while the others go on without them. If isolated, they start behind a partition.
func (in *injection) damageLagging(d damage, victims []*member, isolated bool) error {
	if err := in.prepare(d, victims); err != nil {
		return err
	}
	if err := errors.Join(in.stop(victims, in.random.IntN(2) == 0), in.workload.awaitProgress(in.ctx)); err != nil {
		return err
	}
	heal := func() {}
	if isolated {
		heal = in.isolate(victims)
	}
	defer heal()
	if err := in.startDamaged(d, victims); err != nil {
		return err
	}
	if isolated {
		in.watchIsolated(victims)
		heal()
	}
	within(in.ctx, time.Second+in.duration, allStopped(victims))
	return in.repair(victims)
}

// watchIsolated ends the run if a minority that started behind a partition elects a leader.
func (in *injection) watchIsolated(victims []*member) {
	stopped := allStopped(victims)
	within(in.ctx, time.Second+in.duration, func() bool {
		for _, m := range victims {
			if s := m.status(in.ctx); s.Role == "leader" {
				in.cluster.violations.fatalf(checkElection, "%s leads in term %d, and has reached no majority since it started", m, s.Term)
			}
		}
		return stopped()
	})
}

// A division is the nodes' parts in an election after damage. The victims are a minority, and form a
// majority with either other group.
type division struct {
	victims []*member
	lagging []*member // miss the last decisions
	holders []*member // have them, and are out of reach in the election
}

func (in *injection) divide() division {
	members := in.allMembers()
	in.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	half := len(members) / 2
	end := half + 1 + in.random.IntN(half)
	return division{lagging: members[:half], victims: members[half:end], holders: members[end:]}
}

// damageBeforeElection damages nodes whose votes would elect a leader that lacks decided commands.
func (in *injection) damageBeforeElection(d damage) error {
	v := in.divide()
	if err := in.prepare(d, v.victims); err != nil {
		return err
	}
	in.notef("%v lag", v.lagging)
	laggingBack, err := in.takeAway(v.lagging)
	if err := errors.Join(err, in.workload.awaitProgress(in.ctx)); err != nil {
		return err
	}
	// A power cut could take the marks and the journal back with the log, which makes an older folder.
	if err := in.stop(v.victims, !d.cutsLog && in.random.IntN(2) == 0); err != nil {
		return err
	}
	in.notef("%v are away", v.holders)
	holdersBack, err := in.takeAway(v.holders)
	if err := errors.Join(err, in.startDamaged(d, v.victims), laggingBack()); err != nil {
		return err
	}
	decided, stopped := in.workload.expectProgress(), allStopped(v.victims)
	within(in.ctx, electionWait, func() bool { return stopped() || decided() })
	if err := holdersBack(); err != nil {
		return err
	}
	return in.repair(v.victims)
}

func allStopped(members []*member) func() bool {
	return func() bool { return !slices.ContainsFunc(members, (*member).running) }
}

// isolate uses resets: stalled bytes would deliver some entries later.
func (in *injection) isolate(members []*member) (heal func()) {
	others := slices.DeleteFunc(in.allMembers(), func(m *member) bool { return has(members, m.ID) })
	in.notef("%v cut off", members)
	return in.cluster.network.addRule(&rule{matches: across(members, others), resetChance: 1})
}

// stop kills nodes, or cuts their power.
func (in *injection) stop(members []*member, powerCut bool) error {
	if !powerCut {
		kill(members...)
		return nil
	}
	in.notef("%v lose power", members)
	_, err := in.powerOff(members, dropTail)
	return err
}

// takeAway puts nodes out of reach by a partition, a kill or a power cut.
func (in *injection) takeAway(members []*member) (back func() error, err error) {
	if in.random.IntN(3) == 0 {
		heal := in.isolate(members)
		return func() error { heal(); return nil }, nil
	}
	return func() error { return startAll(members) }, in.stop(members, in.random.IntN(2) == 0)
}

// prepare makes the older copies, if d needs them. It then waits until every other node has seen each
// victim go beyond its copy, so that whichever of them the copy meets can refuse it.
func (in *injection) prepare(d damage, victims []*member) error {
	if err := in.cluster.awaitCaughtUp(in.ctx); err != nil || !d.needsOlder {
		return err
	}
	if err := errors.Join(copyFolders(victims), in.cluster.awaitCaughtUp(in.ctx)); err != nil {
		return err
	}
	for _, victim := range victims {
		var copied highwater.Position
		err := retry(in.ctx, victim.ID+"'s marks", func() error {
			return victim.readMarks(func(f *highwater.File) { copied = f.Own().Last.Max(f.Own().Committed) })
		})
		for _, m := range in.allMembers() {
			err = errors.Join(err, await(in.ctx, fmt.Sprintf("%s to see %s beyond %v", m, victim, copied), func() (seen bool) {
				return m == victim || m.readMarks(func(f *highwater.File) { seen = copied.Before(f.Peer(victim.ID).Committed) }) == nil && seen
			}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyFolders stops nodes, makes their older copies, and starts them again.
func copyFolders(members []*member) (err error) {
	kill(members...)
	for _, m := range members {
		err = errors.Join(err, copyOver(m.folder().older, m.dataDir()))
	}
	return errors.Join(err, startAll(members))
}

// readMarks may fail while the node writes them.
func (m *member) readMarks(read func(*highwater.File)) error {
	file, err := highwater.Open(filepath.Join(m.dataDir(), marksFile))
	if err != nil {
		return err
	}
	read(file)
	return file.Close()
}

// startDamaged returns when each victim answers or has stopped, so that a slow start shortens no later wait.
func (in *injection) startDamaged(d damage, victims []*member) error {
	for _, m := range victims {
		f := m.folder()
		if err := copyOver(f.latest, f.data); err != nil {
			return err
		}
		what, err := d.apply(in.random, f)
		if err != nil {
			return fmt.Errorf("damage %s: %w", m, err)
		}
		in.notef("%s: %s", m, what)
		m.damaged.Store(true)
	}
	if err := startAll(victims); err != nil {
		return err
	}
	return await(in.ctx, fmt.Sprint(victims, " to answer or stop"), func() bool {
		return !slices.ContainsFunc(victims, func(m *member) bool { return m.running() && m.status(in.ctx).ID == "" })
	})
}

// dataPath matches the start of a path in a node's folder.
var dataPath = regexp.MustCompile(`/\S*/data/`)

// repair does what an operator would. It replaces each victim, or puts back the latest folder of one that never ran.
func (in *injection) repair(victims []*member) error {
	var replaced []*member
	for _, m := range victims {
		putBack := in.random.IntN(2) == 0
		if m.running() {
			in.notef("%s runs", m)
			replaced = append(replaced, m)
			continue
		}
		in.notef("%s stops: %.200s", m, dataPath.ReplaceAllString(m.exitMessage(), ""))
		if !putBack || m.mayHaveVoted() {
			replaced = append(replaced, m)
			continue
		}
		in.notef("%s gets its folder back", m)
		m.damaged.Store(false)
		if err := errors.Join(copyOver(m.dataDir(), m.folder().latest), m.start(false)); err != nil {
			return err
		}
	}
	if in.workload.failWithoutProgress(in.ctx) {
		return nil
	}
	for _, m := range replaced {
		if _, err := in.cluster.replace(in.ctx, m); err != nil {
			return err
		}
	}
	var err error
	for _, m := range victims {
		err = errors.Join(err, m.folder().removeCopies())
	}
	return err
}

// mayHaveVoted reports whether the node's last process came as far as starting Raft.
func (m *member) mayHaveVoted() bool {
	text, err := os.ReadFile(m.log.Name())
	last := text[min(m.logStart.Load(), int64(len(text))):]
	return err != nil || bytes.Contains(last, []byte(": started:")) || bytes.Contains(last, []byte("its journal")) || bytes.Contains(last, []byte("has seen it"))
}
