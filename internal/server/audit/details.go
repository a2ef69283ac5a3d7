package audit

import (
	"context"
	"errors"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/server/details"
)

// show adds their details to records that are about to be displayed.
func (s *Service) show(ctx context.Context, entries []entry) (err error) {
	for i := 0; i < len(entries) && err == nil && s.config.Details != nil; i++ {
		entries[i].record, err = s.config.Details.Show(ctx, entries[i].index, entries[i].record)
	}
	return err
}

// detailsOf returns what goes into a record's receipt, as of a journal of size records.
func (s *Service) detailsOf(ctx context.Context, e entry, size int64) (string, error) {
	if s.config.Details == nil {
		return "", nil
	}
	return s.config.Details.Of(ctx, e.index, e.record, size)
}

// detailsRefusal returns the reply to an error of the details, or nil for any other.
func detailsRefusal(err error) *api.Reply {
	switch {
	case errors.Is(err, details.ErrMissing):
		return unavailable(err.Error())
	case errors.Is(err, details.ErrErasedSince):
		return new(api.Refusalf(api.CodeNotFound, "details were erased after this export began, so it could not be verified; export again"))
	}
	return nil
}
