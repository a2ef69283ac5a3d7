package api

import (
	"cmp"

	"github.com/cain42/cain/quorum"
)

// A client sends the last checkpoint that it verified with each command. If the node's journal
// conflicts with it, the node replies with the proof. Both values are in standard base64.
const (
	HeaderCheckpoint = "Cain-Checkpoint" // a signed note
	HeaderFork       = "Cain-Fork"       // a quorum.Fork, as JSON
)

// MaxNoteBytes is the limit on a signed note that a caller sends.
const MaxNoteBytes = 4 << 10

// ForkReportArgs stops all admissions, until an admin clears the fork. A node or an admin signs it.
type ForkReportArgs struct {
	Fork quorum.Fork `json:"fork"`
}

// Validate checks the arguments' form.
func (a *ForkReportArgs) Validate() error {
	return cmp.Or(require(max(len(a.Fork.Other), len(a.Fork.Own)) <= MaxNoteBytes, "a note is longer than %d bytes", MaxNoteBytes),
		require(len(a.Fork.Proof) <= 128, "the proof has more than 128 hashes"))
}

// ForkClearArgs lets admissions resume. ID is the open fork's.
type ForkClearArgs struct {
	ID     string `json:"id"`
	Reason string `json:"reason,omitzero"`
}

// Validate checks the arguments' form.
func (a *ForkClearArgs) Validate() error {
	return cmp.Or(require(a.ID != "", "id is missing"), checkOptionalDigest("id", a.ID), checkReason(a.Reason))
}

// A ReportedFork is a fork that the journal has a record of.
type ReportedFork struct {
	// ID is the digest of the other checkpoint's text.
	ID string `json:"id"`
	// Index and At are those of the record.
	Index int64       `json:"index"`
	At    int64       `json:"at"`
	Fork  quorum.Fork `json:"fork"`
}

// ForkView has the fork that stops admissions, if there is one.
type ForkView struct {
	Open *ReportedFork `json:"open,omitzero"`
}
