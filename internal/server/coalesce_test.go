package server

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestACoalescedFetchIsNeverOlderThanItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches uint64
		release := make(chan struct{})
		s := newCoalescer(func(context.Context) (uint64, error) { fetches++; <-release; return fetches, nil })
		go s.run(t.Context())
		got := make([]uint64, 3)
		for i := range got {
			go func() { got[i], _ = s.do(t.Context()) }()
			synctest.Wait()
		}
		close(release)
		synctest.Wait()
		if want := []uint64{1, 2, 2}; !slices.Equal(got, want) {
			t.Errorf("the callers got fetches %v, want %v", got, want)
		}
	})
}
