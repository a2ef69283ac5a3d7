package api

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
)

// The paths of the audit trail. They take a read token, as a Route does.
const (
	PathJournal    = "/fabric/journal"    // Page[JournalEntry]; below it, /{index} gives a JournalEntry and its receipt
	PathEvents     = "/fabric/events"     // server-sent events, each a JournalEntry
	PathExport     = "/fabric/export"     // JSON Lines of receipts, without their checkpoint
	PathCheckpoint = "/fabric/checkpoint" // CheckpointView
)

// A JournalEntry is a record and its place in the cluster's journal.
type JournalEntry struct {
	Index  int64  `json:"index"`
	Record Record `json:"record"`
}

// A JournalFilter selects the records that match all of its fields. The zero
// value selects all that the caller may read. Each field is sent as the URL
// parameter named beside it.
type JournalFilter struct {
	Mission       string  // "mission": the record's, or that of one of its events
	Agent         string  // "agent": a root agent, its delegates included
	Kind          Kind    // "kind"
	Verdict       Verdict // "verdict"
	Authorization string  // "authorization": the record's id, or that of one of its events
	Since         int64   // "since": at this time or later
	Until         int64   // "until": before this time
	// After ("after") resumes past this index, in the order asked for. No
	// tenant has record 0.
	After  int64
	Newest bool // "order=newest": list backwards; not for a stream
	Limit  int  // "limit": the size of a page, not of the whole list
}

// Kinds lists the kinds of record.
func Kinds() []Kind {
	return []Kind{KindRoster, KindTenant, KindIdentity, KindVersion, KindProposal, KindPlan, KindCancellation, KindMission,
		KindDecision, KindIntent, KindLease, KindOutcome, KindApproval, KindDelegation, KindFact, KindPolicy, KindMemory,
		KindAuditMark, KindRefusal, KindExpiry, KindContinued, KindRules, KindRestore, KindTombstone, KindFork, KindErasure, KindArchive, KindCharge}
}

// Validate refuses a filter that no record could match because of a typo, since an empty list
// would look like a valid answer.
func (f JournalFilter) Validate() error {
	switch {
	case f.Mission != "" && !contract.ValidName(f.Mission):
		return fmt.Errorf("the mission %.80q is not a valid name", f.Mission)
	case f.Agent != "" && !contract.ValidName(f.Agent):
		return fmt.Errorf("the agent %.80q is not a valid name", f.Agent)
	case f.Kind != "" && !slices.Contains(Kinds(), f.Kind):
		return fmt.Errorf("the kind %.80q is none of %v", f.Kind, Kinds())
	case f.Verdict != "" && f.Verdict != Allow && f.Verdict != Deny:
		return fmt.Errorf("the verdict %.80q is neither ALLOW nor DENY", f.Verdict)
	case f.Authorization != "" && !isAuthorizationID(f.Authorization):
		return fmt.Errorf("the authorization %.80q is not an id such as a17", f.Authorization)
	case f.Since < 0 || f.Until < 0 || f.After < 0:
		return errors.New("since, until and after cannot be negative")
	case f.Until != 0 && f.Until <= f.Since:
		return errors.New("until must be later than since")
	case f.Limit < 0 || f.Limit > MaxPageSize:
		return fmt.Errorf("a page has at most %d records", MaxPageSize)
	}
	return nil
}

func isAuthorizationID(id string) bool {
	index, err := strconv.ParseUint(strings.TrimPrefix(id, "a"), 10, 63)
	return err == nil && id == "a"+strconv.FormatUint(index, 10)
}

// A CheckpointView is the journal's latest checkpoint.
type CheckpointView struct {
	// Note is the checkpoint as a signed note.
	Note string `json:"note"`
	// Roster is the seq of the roster that signed it.
	Roster int64 `json:"roster"`
	Size   int64 `json:"size"`
	// Proof is the RFC 6962 consistency proof from the size that the parameter
	// "since" names. It is empty if that is zero, or not less than Size.
	Proof [][]byte `json:"proof"`
}

// ExportFormat names the format of an export.
const ExportFormat = "cain.export.v1"

// An ExportHeader is the first line of an export. Each later one is a receipt.
type ExportHeader struct {
	Format  string            `json:"format"`
	Cluster string            `json:"cluster"`
	Tenant  string            `json:"tenant"`
	Records int64             `json:"records"`
	Rosters []contract.Signed `json:"rosters"`
}
