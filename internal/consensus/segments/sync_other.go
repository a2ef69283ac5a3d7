//go:build !linux

package segments

import "os"

func syncData(file *os.File) error { return file.Sync() }
