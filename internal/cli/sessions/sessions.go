// Package sessions says what agents did, for 'cainctl sessions' and the console. It groups the journal's
// actions into calls, and calls into sessions, and adds the changes that this machine's restore points recorded.
//
//	reader := sessions.NewReader(cluster, store)
//	list, err := reader.List(ctx, sessions.Query{Search: "git push"})
//	detail, err := reader.Show(ctx, "5f1c", sessions.Query{Only: sessions.Changes})
//	reader.AddDiffs(ctx, detail)
//
// All text in the results is as agents wrote it. Whoever shows it must escape it.
package sessions

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/restore"
)

// A Session is the calls that name one session in their context. Calls that name
// none form a session for each mission and caller, which a long pause ends.
type Session struct {
	ID       string   `json:"id"`
	Host     string   `json:"host,omitzero"`
	Folder   string   `json:"folder,omitzero"`
	Missions []string `json:"missions"`
	Actor    string   `json:"actor"`
	Began    int64    `json:"began_at"`
	Ended    int64    `json:"ended_at"`
	Calls    int      `json:"calls"`
	Asked    int      `json:"asked"`
	Denied   int      `json:"denied"`
	// FilesChanged counts each file once. FilesCut says that there were more.
	FilesChanged int  `json:"files_changed"`
	FilesCut     bool `json:"files_cut,omitzero"`
	// CostMicros is left out if nothing reported a cost.
	CostMicros int64 `json:"cost_micros,omitzero"`
	// Partial says that reading was cut short where the session may have earlier calls.
	Partial bool `json:"partial,omitzero"`

	calls []*Call
	named bool
	// first is the place of its first call among the notes that were read, from the oldest.
	first int
}

// A Verdict says whether a call was stopped.
type Verdict string

// The verdicts. A call that asked stays Asked, whatever the answer.
const (
	Allowed Verdict = "allowed"
	Asked   Verdict = "asked"
	Denied  Verdict = "denied"
)

// An Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	NotRun      Outcome = "not run"
	Succeeded   Outcome = "succeeded"
	Interrupted Outcome = "interrupted"
	Running     Outcome = "running"
	Unknown     Outcome = "unknown"
	Failed      Outcome = "failed"
)

// A Call is one use of a tool, or one command, however many actions it needed and however often it asked.
type Call struct {
	// Index is that of the decision that stopped it, or else of its first.
	Index   int64  `json:"index"`
	At      int64  `json:"at"`
	Mission string `json:"mission_id"`
	// Tool is the host's name for it, or else the action's class.
	Tool string `json:"tool"`
	// What has the command line, or what each action works on.
	What    []string `json:"what"`
	Verdict Verdict  `json:"verdict"`
	// Code and Rule say why it was stopped.
	Code api.Code `json:"code,omitzero"`
	Rule string   `json:"rule,omitzero"`
	// Answer is "waiting", "approved", "rejected", "expired" or "closed", if it asked.
	Answer     string  `json:"answer,omitzero"`
	AnsweredBy string  `json:"answered_by,omitzero"`
	Outcome    Outcome `json:"outcome"`
	CostMicros int64   `json:"cost_micros,omitzero"`
	// BytesSent is what its outcomes were charged in max_bytes_egress.
	BytesSent int64   `json:"bytes_sent,omitzero"`
	Files     []*File `json:"files"`
	FilesCut  bool    `json:"files_cut,omitzero"`
	// NoRestorePoint says why its changes have neither diffs nor an undo.
	NoRestorePoint string `json:"no_restore_point,omitzero"`
	// Undo is the command that reverts it.
	Undo   string `json:"undo,omitzero"`
	Undone bool   `json:"undone,omitzero"`
	// Unfinished says that its end was never reported, so its files may lack some, or have changes that others made.
	Unfinished bool `json:"unfinished,omitzero"`

	session *Session
	actions []*action
	// stop is the decision that keeps it from running, if one does.
	stop *decision
	// repeated says that a later call asked for the same again, and stands for both.
	repeated bool
	// recorded says that its files come from a restore point.
	recorded bool
	// version is that of the mission, and savedAs the session's id in the restore points.
	version int64
	savedAs string
}

// A File is one file, link or git ref that a call changed.
type File struct {
	// Path is relative to the session's folder, if it is in it.
	Path string `json:"path"`
	// Change is "added", "modified" or "deleted"; without a restore point it is "changed".
	Change string `json:"change"`
	// Diff has the lines of a unified diff, without the header. Note says why it has none, or not all.
	Diff    []string `json:"diff,omitempty"`
	Added   int      `json:"added,omitzero"`
	Removed int      `json:"removed,omitzero"`
	Note    string   `json:"note,omitzero"`

	absolute      string
	before, after *restore.Version
}

// An action is one that was allowed.
type action struct {
	*decision
	outcome Outcome
	cost    int64
	report  *report
}
