package journal

import (
	"errors"
	"fmt"
)

var (
	// ErrRange reports an index or size that lies outside the journal.
	ErrRange = errors.New("journal: out of range")
	// ErrBadChunk reports a chunk that Fill refused. Nothing was stored; ask another peer.
	ErrBadChunk = errors.New("journal: chunk refused")
	// ErrNewerFormat reports files or a chunk written by a later release.
	ErrNewerFormat = errors.New("journal: written by a newer release; upgrade this node")
	// ErrArchived reports a record of which only a stub is left.
	ErrArchived = errors.New("journal: the record is archived")
	// ErrClosed reports a write after Close.
	ErrClosed = errors.New("journal: closed")
)

// MismatchError reports that the journal's history is not the cluster's. The node must stop.
type MismatchError struct {
	Records Range // at least one of these differs
}

func (e *MismatchError) Error() string {
	if e.Records.To-e.Records.From == 1 {
		return fmt.Sprintf("journal: record %d on disk differs from the cluster's", e.Records.From)
	}
	return fmt.Sprintf("journal: records %d to %d on disk differ from the cluster's", e.Records.From, e.Records.To-1)
}

// MissingError reports that the answer needs records that have not been fetched yet.
type MissingError struct {
	Hole Range
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("journal: records %d to %d have not been fetched from a peer yet", e.Hole.From, e.Hole.To-1)
}

// CorruptError reports damage to a file.
type CorruptError struct {
	File   string
	Offset int64
	Reason string
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("journal: %s is damaged at byte %d: %s", e.File, e.Offset, e.Reason)
}
