//go:build !linux

package exec

import "syscall"

// bindToParent does nothing: only Linux can tie a child's life to its parent's.
func bindToParent(*syscall.SysProcAttr) error { return nil }

// strays finds nothing: only Linux keeps orphans below their ancestor.
type strays struct{}

func newStrays(int, string) *strays { return &strays{} }

func (*strays) alive() []int { return nil }
