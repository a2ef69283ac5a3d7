package forecast

import "slices"

// An Assessment is what the leader learned from an action's input before the
// action entered the log. Replicas never see the input: they trust this, so a
// change to the shell parser cannot make them disagree.
type Assessment struct {
	// Effects is sorted, has no repeats and is never empty. It contains "read" only when it
	// contains nothing else.
	Effects []string `json:"effects"`
	// Programs names every program that runs, by base name, and again with its
	// subcommand where it has one: "git", "git.push". Sorted, without repeats.
	Programs []string `json:"programs,omitempty"`
	// Targets are the files and hosts that the input names or is known to change.
	Targets []Target `json:"targets,omitempty"`
	// Parts maps "effect:<effect>" and "program:<program>" to the first part of
	// a compound command line that has it, so that a denial can quote that part.
	// It is masked like Summary, and left out where the part is the whole line.
	Parts map[string]string `json:"parts,omitempty"`

	// Hazards are sorted by name, and have each name once, at its worst extent.
	Hazards []Hazard `json:"hazards,omitempty"`
	// Pushes says that it has a plain push: one that only adds commits to a remote's branch.
	Pushes bool `json:"pushes,omitzero"`
	// Commands is set for a command line if its mission has "command:" rules or exempts commands.
	Commands *CommandMatches `json:"commands,omitzero"`

	// Opaque says that the assessor could not even determine which programs run: the
	// input is absent, unparsable or too large, or computes its commands. Such
	// an action matches every selector on effects, programs and resources.
	Opaque bool `json:"opaque,omitzero"`
	// Irreversible says that the action changes something on another machine,
	// as a push, a publication or an HTTP POST does.
	Irreversible bool `json:"irreversible,omitzero"`
	// Reason is a code, such as "PARSE_ERROR", for why Effects contains "unknown" or
	// a note has no score.
	Reason string `json:"reason,omitzero"`
	// UnresolvedBP is the share of the input's parts that could not be resolved.
	UnresolvedBP int64 `json:"unresolved_bp,omitzero"`
	// InputBytes is the length of the input.
	InputBytes int64 `json:"input_bytes,omitzero"`

	// ScoreBP is, for a memory.write, how likely the note is to carry instructions
	// aimed at a model. Quarantine says that a human must release it before it is read.
	ScoreBP    *int64 `json:"score_bp,omitzero"`
	Quarantine bool   `json:"quarantine,omitzero"`

	// Summary is the input as an approver sees it.
	Summary string `json:"summary,omitzero"`
	// SummaryCut says that Summary leaves part of the input out.
	SummaryCut bool `json:"summary_cut,omitzero"`
	// SummaryMasked says that credentials in Summary were replaced.
	SummaryMasked bool `json:"summary_masked,omitzero"`
}

// Has reports whether effect is among the assessment's effects.
func (a *Assessment) Has(effect string) bool { return slices.Contains(a.Effects, effect) }

// Access is what a command does to a Target.
type Access string

// The kinds of Access.
const (
	AccessRead    Access = "read" // read, or merely named
	AccessWrite   Access = "write"
	AccessDelete  Access = "delete"
	AccessConnect Access = "connect"
)

// A Target is a set of files or URLs that a command touches.
type Target struct {
	// Pattern is in the syntax of contract.ParsePattern. A shell glob keeps one
	// "*" in its segment, and a whole tree ends in "**".
	Pattern string `json:"pattern"`
	Access  Access `json:"access"`
	// Unresolved says that the real target is only known at run time. Pattern
	// is then "file:/**" or "net:**".
	Unresolved bool `json:"unresolved,omitzero"`
	// Ending says that below the root of a tree, only files whose name ends in it
	// are changed: ".go" for "gofmt -w .".
	Ending string `json:"ending,omitzero"`
	// Floating says that a read's Pattern starts in a directory known only at run
	// time: "~/.ssh/id" gives "file:/.ssh/id".
	Floating bool `json:"floating,omitzero"`
	// Tail is set if Pattern depends on one of the runner's Paths. It is the rest of the path, in the form
	// of a Floating pattern, which prohibitions match too.
	Tail string `json:"tail,omitzero"`
	// Exempt says that only exempt commands touch it. It is set only beside a Rest.
	Exempt bool `json:"exempt,omitzero"`
	// Part is the masked part of a compound command line that writes, deletes
	// or connects. It is left out where the part is the whole line.
	Part string `json:"part,omitzero"`
}
