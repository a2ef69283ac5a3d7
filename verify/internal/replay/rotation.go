package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

const maxOverlapMS = 7 * 24 * 60 * 60 * 1000

// An overlap lets a replaced key sign commands for its identity before the time until.
type overlap struct {
	of    *identity
	until int64
}

// signer returns the caller whose commands key may sign at the time now, or the zero caller.
func (reg registry) signer(key wire.Key, now int64) caller {
	if o, ok := reg.overlaps[key]; ok && now < o.until && !o.of.revoked {
		return caller{root: o.of}
	}
	return reg.keys[key]
}

// signsAs reports whether the record's command is signed by the current key of the identity name.
func (c caller) signsAs(name string, r *Record) bool {
	return c.root != nil && c.delegation == nil && c.root.name == name && c.root.key == r.key
}

func applyIdentityRotate(t *Tenant, r *Record, who caller) error {
	var args struct {
		namedKey
		Overlap int64 `json:"overlap_ms"`
	}
	if err := r.args(&args); err != nil {
		return err
	}
	if !who.signsAs(args.Name, r) {
		return forbidden(r)
	}
	id := who.root
	delete(t.registry.overlaps, id.previousKey)
	switch {
	case args.Overlap == 0:
	case t.older().hasNoOverlaps || args.Overlap < 0 || args.Overlap > maxOverlapMS:
		return failure.Malformed.Errorf("rules version %d has no overlap of %d ms", t.rules, args.Overlap)
	case !slices.Equal(id.roles, agents) && !slices.Equal(id.roles, []string{"executor"}):
		return forbidden(r)
	default:
		t.registry.overlaps[id.key] = overlap{id, t.now + args.Overlap}
	}
	t.registry.keys[id.key] = caller{}
	id.previousKey, id.key = id.key, args.Key
	return t.registry.claimKey(args.Key, who)
}

func applyEndOverlap(t *Tenant, r *Record, who caller) error {
	id, err := t.registry.named(r)
	switch {
	case err != nil:
		return err
	case t.older().hasNoOverlaps:
		return failure.Malformed.Errorf("rules version %d has no overlaps", t.rules)
	case !who.signsAs(id.name, r) && !who.is("operator"):
		return forbidden(r)
	}
	delete(t.registry.overlaps, id.previousKey)
	return nil
}
