package api

import "cmp"

// EraseArgs selects the earlier decisions that match all of its fields, of which it needs one. Their details are erased.
type EraseArgs struct {
	// Since and Before bound the decisions' time: at Since or later, and before Before.
	Since     int64  `json:"since,omitzero"`
	Before    int64  `json:"before,omitzero"`
	MissionID string `json:"mission_id,omitzero"`
	// Index is that of one record in the journal.
	Index int64 `json:"index,omitzero"`
}

// Validate checks the arguments' form.
func (a *EraseArgs) Validate() error {
	return cmp.Or(require(*a != EraseArgs{}, "give at least one of since, before, mission_id and index"),
		require(min(a.Since, a.Before, a.Index) >= 0, "since, before and index cannot be negative"),
		require(a.Before == 0 || a.Since < a.Before, "before must be later than since"), checkOptionalName("mission_id", a.MissionID))
}

// Selects reports whether the arguments select the decision with this index, time and mission.
func (a *EraseArgs) Selects(index, at int64, mission string) bool {
	return at >= a.Since && (a.Before == 0 || at < a.Before) && (a.MissionID == "" || a.MissionID == mission) && (a.Index == 0 || a.Index == index)
}

// ErasureView says how far an erasure has got.
type ErasureView struct {
	// Index is that of the ERASURE record, or 0 if there is none.
	Index int64 `json:"index"`
	// Waiting names the nodes that may still have the erased text in a file. Those that do not answer are among them.
	Waiting []string `json:"waiting"`
}
