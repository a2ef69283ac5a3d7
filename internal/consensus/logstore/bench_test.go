package logstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// BenchmarkAppend appends one entry at a time, and trims the log as a node would.
func BenchmarkAppend(b *testing.B) {
	for _, kib := range []uint64{1, 64} {
		for _, kind := range []Kind{Bolt, Segments} {
			b.Run(fmt.Sprintf("%dKiB/%s", kib, kind), func(b *testing.B) {
				s, err := Open(b.TempDir(), kind, time.Minute, func(err error) { b.Error(err) })
				if err != nil {
					b.Fatal(err)
				}
				defer s.Close()
				data, trailing := make([]byte, kib<<10), min(4096, (64<<10)/kib)
				b.SetBytes(int64(len(data)))
				for index := uint64(1); b.Loop(); index++ {
					_ = s.StoreLog(&raft.Log{Index: index, Term: 1, Data: data}) // a failure is a fault
					if index%trailing == 0 {
						_ = s.DeleteRange(0, index-trailing)
					}
				}
			})
		}
	}
}
