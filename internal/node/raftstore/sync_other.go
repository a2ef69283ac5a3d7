//go:build !linux

package raftstore

import "os"

func syncData(file *os.File) error { return file.Sync() }
