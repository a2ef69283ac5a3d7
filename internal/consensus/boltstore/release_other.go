//go:build !linux

package boltstore

func release(uintptr, int64) {}
