package api

// PathReport gives a Report. It takes a read token, and the parameters of a ReportQuery.
const PathReport = "/fabric/report"

// A ReportQuery selects the actions that match all of its fields. Each is sent as the URL parameter named beside it.
type ReportQuery struct {
	// By ("by", joined with commas) names the keys to group by. Without it, Totals ("totals")
	// asks for one group of everything. With neither, the actions are listed.
	By     []string
	Totals bool
	// Zone ("zone") is where hours, days, weeks and months begin: an IANA name or an offset. Empty is UTC.
	Zone string

	Since           int64  // "since": decided at this time or later
	Until           int64  // "until": decided before this time
	Mission         string // "mission"
	Agent           string // "agent": a root agent, its delegates included
	Credential      string // "credential": a delegation's name, or a credential's with or without its number
	Class           string // "class"
	Approver        string // "approver": one of those who approved it
	Status          string // "status": a ReportAction's. Denials are selected only by this
	MinCostMicros   int64  // "min_cost_micros": it cost at least this much
	CostBelowMicros int64  // "cost_below_micros": it cost less than this, unless zero

	// After ("after") and Size ("size") are the Next and Size of the previous page of a list.
	After, Size int64
}

// A Report has a page of actions, or all the groups.
type Report struct {
	Actions []ReportAction `json:"actions,omitempty"`
	Groups  []ReportGroup  `json:"groups,omitempty"`
	// Next is zero on the last page.
	Next int64 `json:"next,omitzero"`
	// Size is the length of the journal that the report reflects.
	Size int64 `json:"size"`
	// CompleteFrom, unless zero, says that the period reaches into records that were not
	// available, because they are archived: actions decided up to that time may be missing.
	CompleteFrom int64 `json:"complete_from,omitzero"`
}

// ReportAmounts are amounts in the dimensions of a budget.
type ReportAmounts struct {
	Actions             int64 `json:"actions,omitzero"`
	CostMicros          int64 `json:"cost_micros,omitzero"`
	Tokens              int64 `json:"tokens,omitzero"`
	RuntimeMS           int64 `json:"runtime_ms,omitzero"`
	NetworkCalls        int64 `json:"network_calls,omitzero"`
	BytesWritten        int64 `json:"bytes_written,omitzero"`
	BytesEgress         int64 `json:"bytes_egress,omitzero"`
	IrreversibleActions int64 `json:"irreversible_actions,omitzero"`
	Failures            int64 `json:"failures,omitzero"`
}

// A ReportAction is a decision and what became of it.
type ReportAction struct {
	// Index and At are those of the DECISION record.
	Index     int64  `json:"index"`
	At        int64  `json:"at"`
	MissionID string `json:"mission_id"`
	Agent     string `json:"agent"`
	// Credential is the credential or delegation that asked, if one did.
	Credential string `json:"credential,omitzero"`
	Class      string `json:"class"`
	Resource   string `json:"resource"`
	// Status is an OutcomeStatus, or DENIED, ADMITTED, DISPATCHED, VOID, EXPIRED, UNKNOWN or WRITTEN_OFF.
	Status string `json:"status"`
	// Code is a denial's.
	Code Code `json:"code,omitzero"`
	// Approvers are the people who approved its request, sorted. ApproversIncomplete says
	// that the request was opened in records that were not available.
	Approvers           []string `json:"approvers,omitempty"`
	ApproversIncomplete bool     `json:"approvers_incomplete,omitzero"`
	// AskedMicros is the cost at the decision.
	AskedMicros int64 `json:"asked_micros,omitzero"`
	// Used and Held are its part of its mission's ledger.
	Used ReportAmounts `json:"used,omitzero"`
	Held ReportAmounts `json:"held,omitzero"`
}

// A ReportGroup sums the actions that have the same keys.
type ReportGroup struct {
	// Keys has a value for each name in the query's By.
	Keys      []string      `json:"keys"`
	Count     int64         `json:"count"`
	Succeeded int64         `json:"succeeded,omitzero"`
	Failed    int64         `json:"failed,omitzero"`
	Approved  int64         `json:"approved,omitzero"`
	Used      ReportAmounts `json:"used,omitzero"`
	Held      ReportAmounts `json:"held,omitzero"`
}
