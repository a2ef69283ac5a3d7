package clock

import (
	"testing"
	"time"
)

const (
	start = int64(1_800_000_000_000)
	year  = int64(365 * 24 * 3_600_000)
)

// A machine's clocks move only when the test says so.
type machine struct {
	*Clock
	wall, elapsed int64 // in milliseconds
}

func newMachine(wall int64) *machine {
	m := &machine{wall: wall}
	m.Clock = New(Source{
		Wall:      func() time.Time { return time.UnixMilli(m.wall + m.elapsed) },
		Monotonic: func() time.Duration { return time.Duration(m.elapsed) * time.Millisecond },
	})
	return m
}

func (m *machine) confirm(walls ...int64) bool {
	var readings []Reading
	for _, wall := range walls {
		readings = append(readings, m.Read(wall+m.elapsed))
	}
	return m.Confirm(readings, 2)
}

func TestOneBadClockMovesNothing(t *testing.T) {
	for _, walls := range [][]int64{{start + year, start, start}, {start - year, start, start}, {start + year, start}} {
		m := newMachine(walls[0])
		if m.Fresh() || m.confirm(walls[0]) || !m.confirm(walls...) || !m.Fresh() {
			t.Fatalf("%v: confirmed wrongly", walls)
		}
		if m.elapsed += 500; m.Now(0) != start+500 {
			t.Errorf("%v: the time is %d", walls, m.Now(0))
		}
	}
}

func TestAClockThatIsAheadSlowsButNeverStops(t *testing.T) {
	m := newMachine(start)
	m.confirm(start, start)
	if got := m.Now(start + 5000); got != start+5000 {
		t.Fatalf("behind the log: %d", got)
	}
	m.elapsed += 10_000
	m.confirm(start, start-year)
	if got := m.Now(0); got != start+13_000 {
		t.Errorf("got %d", got-start)
	}
	m.elapsed += 200_000
	m.confirm(start, start)
	if got := m.Now(0); got != start+210_000 {
		t.Errorf("it did not meet the majority: %d", got-start)
	}
}

func TestSleepAndAgeCallForANewConfirmation(t *testing.T) {
	m := newMachine(start)
	m.confirm(start, start)
	if m.wall += 3_600_000; m.Fresh() || m.Now(0) != start {
		t.Fatal("a jump of its own clock was believed")
	}
	if m.confirm(m.wall, m.wall); !m.Fresh() || m.Now(0) != m.wall {
		t.Fatal("a jump of the majority was not")
	}
	if m.elapsed += confirmationLifetime.Milliseconds(); m.Fresh() {
		t.Error("an old confirmation is still good")
	}
}

func TestAWrongMonotonicClockDoesNotRunAway(t *testing.T) {
	m, stamp := newMachine(start), start
	m.confirm(start, start)
	gain := func(real, extra int64) {
		m.elapsed, m.wall = m.elapsed+real+extra, m.wall-extra
		if !m.Fresh() {
			m.confirm(m.wall, m.wall)
		}
		stamp = m.Now(stamp)
		m.confirm(m.wall, m.wall)
	}
	for range 720 {
		gain(5000, 420)
	}
	gain(5000, year)
	if ahead := stamp - (m.wall + m.elapsed); ahead < 0 || ahead > 1000 {
		t.Errorf("log time is %d ms ahead", ahead)
	}
}

func TestAgree(t *testing.T) {
	near, far := Reading(Agreement), Reading(time.Hour)
	if !Agree([]Reading{far, 0, near}, 2) || Agree([]Reading{far, 0, near}, 3) || Agree([]Reading{0}, 2) || !Agree([]Reading{far}, 1) {
		t.Error("wrong")
	}
}
