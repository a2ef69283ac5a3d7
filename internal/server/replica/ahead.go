package replica

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/util/bigstack"
)

// ahead has entries that were read before they were committed, so that their commands are neither parsed
// nor authenticated a second time. Apply takes one only if it has exactly the committed bytes.
type ahead struct {
	proposed atomic.Pointer[entry]
	received [4]atomic.Pointer[entry] // by index
}

type entry struct {
	data  []byte
	items func() ([]fsm.Item, error)
}

// Encode returns the entry that this node is about to propose for items.
func (r *Replica) Encode(items []fsm.Item) []byte {
	data := fsm.EncodeEntry(items)
	r.ahead.proposed.Store(&entry{data, func() ([]fsm.Item, error) { return items, nil }})
	return data
}

// Expect implements consensus.StateMachine. The entry is read while the disk stores it.
func (r *Replica) Expect(index uint64, data []byte) {
	e := &entry{data, sync.OnceValues(func() ([]fsm.Item, error) {
		items, err := fsm.DecodeEntry(data)
		if err == nil {
			fsm.Authenticate(commandsOf(items))
		}
		return items, err
	})}
	r.ahead.slot(index).Store(e)
	go func() {
		bigstack.Grow()
		_, _ = e.items() // Apply reports an error, if the entry commits
	}()
}

func commandsOf(items []fsm.Item) []*fsm.Command {
	commands := make([]*fsm.Command, 0, len(items))
	for _, item := range items {
		if item.Command != nil {
			commands = append(commands, item.Command)
		}
	}
	return commands
}

func (a *ahead) slot(index uint64) *atomic.Pointer[entry] {
	return &a.received[index%uint64(len(a.received))]
}

// decode also says whether the entry is this node's own proposal.
func (a *ahead) decode(index uint64, data []byte) (items []fsm.Item, own bool, err error) {
	for _, slot := range []*atomic.Pointer[entry]{&a.proposed, a.slot(index)} {
		if e := slot.Load(); e != nil && bytes.Equal(e.data, data) {
			slot.CompareAndSwap(e, nil)
			items, err = e.items()
			return items, slot == &a.proposed, err
		}
	}
	items, err = fsm.DecodeEntry(data)
	return items, false, err
}
