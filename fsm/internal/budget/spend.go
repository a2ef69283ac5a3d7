package budget

import (
	"cmp"
	"slices"

	"github.com/cain42/cain/api"
)

// Agents choose the names of models, and a mission can be renewed for ever, so a ModelSpend has bounds.
const (
	maxSpendDays   = 31
	maxSpendModels = 16 // in one day
	maxModelBytes  = 128
)

// ModelSpend is a mission's spend by day and then by model. Its totals are exact: what it has no
// room for is summed under an empty day or an empty model.
type ModelSpend []api.ModelSpend

// Add counts calls.
func (s *ModelSpend) Add(calls api.ModelSpend) {
	if !s.merge(calls) {
		return
	}
	var days []string
	for _, row := range *s {
		if row.Day != "" {
			days = append(days, row.Day)
		}
	}
	if days = slices.Compact(days); len(days) <= maxSpendDays {
		return
	}
	from, to := s.rowsOf(days[0])
	oldest := slices.Clone((*s)[from:to])
	*s = slices.Delete(*s, from, to)
	for _, row := range oldest {
		row.Day = ""
		s.merge(row)
	}
}

// merge adds calls to their row, and reports whether it is new.
func (s *ModelSpend) merge(calls api.ModelSpend) (isNew bool) {
	i, found := s.find(calls.Day, calls.Model)
	if !found && calls.Model != "" {
		firstNamed, _ := s.find(calls.Day, "\x00")
		if _, end := s.rowsOf(calls.Day); end-firstNamed >= maxSpendModels || len(calls.Model) > maxModelBytes {
			calls.Model = ""
			return s.merge(calls)
		}
	}
	if !found {
		*s = slices.Insert(*s, i, calls)
		return true
	}
	row := &(*s)[i]
	row.Calls, row.Errors = row.Calls+calls.Calls, row.Errors+calls.Errors
	row.Tokens, row.CostMicros = Add(row.Tokens, calls.Tokens), Add(row.CostMicros, calls.CostMicros)
	return false
}

func (s ModelSpend) find(day, model string) (int, bool) {
	return slices.BinarySearchFunc(s, api.ModelSpend{Day: day, Model: model}, func(a, b api.ModelSpend) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Model, b.Model))
	})
}

func (s ModelSpend) rowsOf(day string) (from, to int) {
	from, _ = s.find(day, "")
	to, _ = s.find(day+"\x00", "")
	return from, to
}
