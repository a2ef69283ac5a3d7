// Package bigstack grows a goroutine's stack in one step, while few frames are on it. The runtime would otherwise
// copy it several times when it is deep, and read the program's tables for each frame: a twentieth of a hook call.
//
// It imports nothing, so that it grows the main goroutine's stack before other packages are initialised.
package bigstack

func init() { Grow() }

// Grow gives the calling goroutine 64 KiB of stack.
func Grow() { useFrame(0) }

//go:noinline
func useFrame(i int) byte {
	var frame [40 << 10]byte
	return frame[i]
}
