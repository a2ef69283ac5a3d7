package fsm

// Work estimates what applying a command will cost, in microseconds. It is for the leader, to pack
// entries and to charge rates. No decision depends on it.
func (s *State) Work(c *Command) int64 { return s.ItemWork(&Item{Command: c}) }

// ItemWork is Work for an item. It is more exact for an action that has been assessed.
func (s *State) ItemWork(item *Item) int64 {
	if item.Command == nil {
		return 0
	}
	return 100 + int64(item.Command.Size())/32
}
