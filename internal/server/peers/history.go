package peers

import (
	"github.com/cain42/cain/internal/consensus"
)

// A Hello asks for a node's Status. If it has a History, so does the answer, unless it comes from
// a release that knows only rules version 1.
type Hello struct {
	History *History `json:"history,omitzero"`
}

// A History is what one node tells another, so that both can tell whether either has lost anything.
type History struct {
	From string `json:"from"`
	// Marks say how far the sender knows each node, itself included, to have come.
	Marks map[string]consensus.Mark `json:"marks"`
	// Size and Root are those of its journal.
	Size int64    `json:"size"`
	Root [32]byte `json:"root"`
	// Certificate is the largest certified checkpoint of its history that it has, as a signed note.
	Certificate string `json:"certificate,omitzero"`
	// Unreported is a certified checkpoint of another history, of which the journal has no record yet.
	Unreported string `json:"unreported,omitzero"`

	// These two are about the last History that the receiver sent. Differs says that its journal is not
	// the start of the sender's, and LacksCertificate that the sender's does not lead to its certificate.
	Differs          bool `json:"differs,omitzero"`
	LacksCertificate bool `json:"lacks_certificate,omitzero"`
}
