package keyboard

import "golang.org/x/sys/unix"

const getModes, setModes, flushAndSetModes = unix.TCGETS, unix.TCSETS, unix.TCSETSF
