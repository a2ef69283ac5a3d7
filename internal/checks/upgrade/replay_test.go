//go:build upgrade

package upgrade

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"testing"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/testkit/previous"
)

var replaySeeds = flag.Uint64("seeds", 12, "how many random logs the released state machine replays")

// A position is a point in a log, with the snapshot there.
type position struct {
	entries, records int
	snapshot         []byte
}

func TestTheReleasedStateMachineReplaysToTheSameBytes(t *testing.T) {
	t.Parallel()
	const steps, stepsPerSnapshot = 600, 200
	for seed := range *replaySeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := fsmtest.NewUnder(t, previous.Rules)
			starts, step := []position{{}}, 0
			afterStep := func() {
				if step++; step%stepsPerSnapshot == 0 {
					starts = append(starts, position{len(w.Log), len(w.Journal), w.State.Snapshot()})
				}
			}
			if seed%4 == 0 {
				w.RunRandom(seed, steps, afterStep)
			} else {
				w.RunWide(seed, steps, fsmtest.Wide{Check: afterStep})
			}
			if rules := w.State.RulesVersion(); rules != previous.Rules || len(w.Journal) < steps/4 {
				t.Fatalf("the log has %d records, and ends under rules version %d", len(w.Journal), rules)
			}
			var entries [][]byte
			for _, item := range w.Log {
				entries = append(entries, fsm.EncodeEntry([]fsm.Item{item}))
			}
			final := w.State.Snapshot()
			for _, start := range starts {
				records, snapshot := replayReleased(t, start.snapshot, entries[start.entries:])
				want := w.Journal[start.records:]
				for i := range min(len(records), len(want)) {
					requireSame(t, fmt.Sprintf("from entry %d, record %d", start.entries, start.records+i), records[i], want[i])
				}
				if len(records) != len(want) {
					t.Fatalf("from entry %d, the release writes %d records, and this version %d", start.entries, len(records), len(want))
				}
				requireSame(t, fmt.Sprintf("from entry %d, the final snapshot", start.entries), snapshot, final)
			}
		})
	}
}

// replayReleased runs testdata/replay.
func replayReleased(t *testing.T, snapshot []byte, entries [][]byte) (records [][]byte, final []byte) {
	t.Helper()
	input, err := json.Marshal(map[string]any{"Snapshot": snapshot, "Entries": entries})
	check(t, err)
	cmd := exec.CommandContext(t.Context(), released.program("replay"))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
	output, err := cmd.Output()
	check(t, err)
	var result struct {
		Records  [][]byte
		Snapshot []byte
	}
	check(t, json.Unmarshal(output, &result))
	return result.Records, result.Snapshot
}

func requireSame(t *testing.T, what string, old, now []byte) {
	t.Helper()
	if bytes.Equal(old, now) {
		return
	}
	at := 0
	for at < min(len(old), len(now)) && old[at] == now[at] {
		at++
	}
	around := func(text []byte) []byte { return text[max(at-200, 0):min(at+200, len(text))] }
	t.Fatalf("%s differs at byte %d\nreleased: %q\n current: %q", what, at, around(old), around(now))
}
