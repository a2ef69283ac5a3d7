// Replay is built in the previous release's source, so it runs that release's state machine.
// It reads a JSON object with a snapshot, which may be null, and the log entries that follow it.
// It writes one with their records and the final snapshot.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/cain42/cain/fsm"
)

func main() {
	var in struct {
		Snapshot []byte
		Entries  [][]byte
	}
	var out struct {
		Records  [][]byte
		Snapshot []byte
	}
	err := json.NewDecoder(os.Stdin).Decode(&in)
	state := fsm.New()
	if err == nil && in.Snapshot != nil {
		state, err = fsm.Restore(in.Snapshot)
	}
	if err != nil {
		log.Fatal(err)
	}
	for i, entry := range in.Entries {
		items, err := fsm.DecodeEntry(entry)
		if err != nil {
			log.Fatalf("decode entry %d: %v", i, err)
		}
		applied, err := state.Apply(items)
		if err != nil {
			log.Fatalf("apply entry %d: %v", i, err)
		}
		out.Records = append(out.Records, applied.Bytes...)
	}
	out.Snapshot = state.Snapshot()
	if err := json.NewEncoder(os.Stdout).Encode(out); err != nil {
		log.Fatal(err)
	}
}
