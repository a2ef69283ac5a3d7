package logstore

import "github.com/cain42/cain/internal/util/disk"

// Scrub removes from the files what is left of the entries that were deleted or replaced.
// It works in steps, between which other writes go on.
func (s *Store) Scrub() (err error) {
	for next, done := int64(0), false; !done && err == nil; {
		err = s.write(disk.StepLogTrim, func() (err error) {
			// A read that began before the last change may still be using what that freed.
			s.mu.Lock()
			defer s.mu.Unlock()
			next, done, err = s.backend.Scrub(next)
			return err
		})
	}
	return err
}
