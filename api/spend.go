package api

import "time"

// ModelSpend is what a mission's calls to one model were charged on one day.
type ModelSpend struct {
	// Day is when the calls were admitted, as SpendDay gives it. It is empty in the sum of the days that are no longer kept apart.
	Day string `json:"day"`
	// Model is "PROVIDER/MODEL". It is empty in the sum of the models that a day has no room for.
	Model string `json:"model"`
	Calls int64  `json:"calls"`
	// Errors counts the calls that were reported as FAILED.
	Errors     int64 `json:"errors"`
	Tokens     int64 `json:"tokens"`
	CostMicros int64 `json:"cost_micros"`
}

// SpendDay returns the ModelSpend.Day of a time in Unix milliseconds: its date in UTC, such as "2026-12-31".
func SpendDay(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.DateOnly) }
