// Mkdict prints a compression dictionary for the journal: the records of everyday actions, as the
// state machine writes them today.
//
// Frames on disk depend on every byte of the dictionary that they were written with. So its output
// never replaces a released dictionary: it becomes a new file, with a new id in the journal's compress.go.
package main

import (
	"bytes"
	"log"
	"os"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

type fatal struct{ *log.Logger }

func (fatal) Helper() {}

func main() {
	w, e := fsmtest.New(fatal{log.Default()}), fsmtest.NewEveryday(0)
	// Keys, models and policies differ between clusters, so a test of the size must not find its own here.
	w.ModelSet = contract.Digest(nil)
	w.SetPolicy().OK()
	w.AddIdentity("runner", "agent")
	w.AddIdentity("gateway", "executor")
	m := w.Mission("", e.Allow)
	m.ParticipatingAgents = []string{"runner"}
	w.Install(m).OK()
	var dictionary []byte
	for _, kind := range []func() fsmtest.EverydayAction{e.Edit, e.Refund, e.ModelCall, e.Line, e.Line, e.Line} {
		// A forecast has more in it once the action has a history.
		for round := range 30 {
			first, action := len(w.Journal), kind()
			if action.Invoke.Executor != "" {
				action.Invoke.Executor = "gateway"
			}
			if e.Play(w, "runner", action); round == 29 {
				dictionary = append(dictionary, bytes.Join(w.Journal[first:], nil)...)
			}
		}
	}
	if _, err := os.Stdout.Write(dictionary); err != nil {
		log.Fatal(err)
	}
}
