package segments

import (
	"os"
	"syscall"
)

// syncData spares the write of a file's times.
func syncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }
