package node

import (
	"context"

	"github.com/cain42/cain/api"
)

// DiskHooks let a test make the node's disk fail or hang.
type DiskHooks struct{}

// storage is what the node keeps about its disk.
type storage struct{}

// watchStorage keeps the log within its bounds, and looks after free space.
func (n *Node) watchStorage(context.Context) {}

// requireSpace refuses new work that the disk has no room for.
func (n *Node) requireSpace(urgent bool) *api.Reply { return nil }
