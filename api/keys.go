package api

import (
	"cmp"

	"github.com/cain42/cain/contract"
)

// MaxOverlapMS bounds how long a key may go on working after its rotation.
const MaxOverlapMS = 7 * 24 * 60 * 60 * 1000

// RotateArgs gives an identity a new key. With OverlapMS, the old key of an agent or an executor works for that much longer.
type RotateArgs struct {
	Name      string       `json:"name"`
	Key       contract.Key `json:"key"`
	OverlapMS int64        `json:"overlap_ms,omitzero"`
}

// Validate checks the arguments' form.
func (a *RotateArgs) Validate() error {
	return cmp.Or(checkName("name", a.Name), checkKey(a.Key),
		require(a.OverlapMS >= 0 && a.OverlapMS <= MaxOverlapMS, "overlap_ms must be between 0 and %d, which is 7 days", MaxOverlapMS))
}

// NameArgs names an identity or a backup key.
type NameArgs struct {
	Name string `json:"name"`
}

// Validate checks the arguments' form.
func (a *NameArgs) Validate() error { return checkName("name", a.Name) }
