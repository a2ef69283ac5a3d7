//go:build !linux

package exec

import "syscall"

// bindToParent does nothing: only Linux can kill a child when its parent dies.
func bindToParent(*syscall.SysProcAttr) error { return nil }

// detached finds nothing: only Linux can reparent orphans to an ancestor.
type detached struct{}

func newDetached(int, string) *detached { return &detached{} }

func (*detached) alive() []int { return nil }
