package verify

import "fmt"

// Options adjust Export and Parts. The zero value is ready to use.
type Options struct {
	// Challenge, if set, must be the challenge of the export's last record,
	// which shows that the export was made after the challenge was chosen.
	Challenge string
	// Progress, if set, is called after each record, on the caller's goroutine.
	// total is the header's claim, which is not verified until the end. Parts gives 0.
	Progress func(records, total int64)
	// Record, if set, is called once for each record that has passed, in order. Discard them all after an error.
	Record func(index int64, record []byte)
}

// A Report says what a successful verification established.
type Report struct {
	Cluster string `json:"cluster"`
	Tenant  string `json:"tenant"`
	// Records is the number of records. Kinds counts them by kind, and Verdicts
	// counts the decisions by ALLOW and DENY.
	Records  int64            `json:"records"`
	Kinds    map[string]int64 `json:"kinds"`
	Verdicts map[string]int64 `json:"verdicts"`
	// First and Last are the tenant_seq of the first and last records, and FirstIndex and LastIndex their places in
	// the journal. Only Parts sets them. Unless First is 1, the rules were not checked.
	First      int64 `json:"first,omitzero"`
	Last       int64 `json:"last,omitzero"`
	FirstIndex int64 `json:"first_index,omitzero"`
	LastIndex  int64 `json:"last_index,omitzero"`
	// CheckpointSize is the length of the whole journal, all tenants included,
	// and CheckpointRoot its Merkle root in base64.
	CheckpointSize int64  `json:"checkpoint_size"`
	CheckpointRoot string `json:"checkpoint_root"`
	// Roster is the seq of the roster whose nodes, Signers, signed the checkpoint.
	Roster  int64    `json:"roster"`
	Signers []string `json:"signers"`
	// LastAt is the time of the last record, in Unix milliseconds.
	LastAt int64 `json:"last_at"`
	// Rules has the rules versions that an export's records followed, in order. A receipt has none.
	Rules []int64 `json:"rules,omitempty"`
	// Erased counts the decisions that came without the details that they have the digest of.
	Erased int64 `json:"erased,omitzero"`
	// Checked and NotProven are sentences for people. Their wording may change.
	Checked   []string `json:"checked"`
	NotProven []string `json:"not_proven"`
}

// An Error names the first record that fails, and why. Its strings are printable
// ASCII of bounded length, whatever the input contained.
type Error struct {
	// File is the name of the file, from Parts.
	File string `json:"file,omitzero"`
	// Line counts an export's lines from 1, blank ones included. It is 0 for a receipt.
	Line int64 `json:"line"`
	// Index is the record's place in the journal, or -1 if the problem is not in a readable
	// receipt. TenantSeq and Kind are zero if the record is unreadable.
	Index     int64  `json:"index"`
	TenantSeq int64  `json:"tenant_seq"`
	Kind      string `json:"kind"`
	// Reason is a stable code, such as "PROOF". docs/reference/verification.md lists them.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Error says where the check failed, and why.
func (e *Error) Error() string {
	place := ""
	if e.File != "" {
		place = e.File + ": "
	}
	if e.Line > 0 {
		place += fmt.Sprintf("line %d: ", e.Line)
	}
	if e.Kind != "" {
		place += fmt.Sprintf("%s record %d (journal index %d): ", e.Kind, e.TenantSeq, e.Index)
	}
	return fmt.Sprintf("%s%s: %s", place, e.Reason, e.Message)
}

// A TrustError says that the trust file is not a cluster's first roster. It
// says nothing about the export or the receipt.
type TrustError struct {
	Message string `json:"message"`
}

// Error says what is wrong with the trust file.
func (e *TrustError) Error() string { return "not a trust file: " + e.Message }
