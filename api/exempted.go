package api

import (
	"fmt"
	"strings"

	"github.com/cain42/cain/contract"
)

// Exempted says what the rules of required_approvals left out of account.
type Exempted struct {
	// By are the exemptions that apply, sorted.
	By []string `json:"by"`
	// Whole says that nothing of the action remains.
	Whole bool `json:"whole,omitzero"`
	// RestBP is the highest expected value, after mitigation, of what remains. "risk:" rules go by it.
	RestBP int64 `json:"rest_bp,omitzero"`
}

// Describe names the exemptions and what remains, for people. It returns "" for nil.
func (e *Exempted) Describe() string {
	switch {
	case e == nil:
		return ""
	case e.Whole:
		return "all of it, by " + strings.Join(e.By, ", ")
	}
	return fmt.Sprintf("in part, by %s; the risk of the rest is %s", strings.Join(e.By, ", "), contract.RiskOf(e.RestBP))
}
