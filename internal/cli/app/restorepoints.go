package app

import (
	"cmp"
	"os"

	"github.com/spf13/pflag"

	"github.com/cain42/cain/internal/enforce/restore"
)

// RestorePoints is the flag that switches restore points on or off.
type RestorePoints string

// AddFlag adds --restore-points.
func (r *RestorePoints) AddFlag(flags *pflag.FlagSet) {
	flags.StringVar((*string)(r), "restore-points", cmp.Or(os.Getenv("CAIN_RESTORE_POINTS"), "on"),
		"`MODE`: on saves what an action may destroy, for 'cainctl undo'; off (CAIN_RESTORE_POINTS)")
}

// Store returns the folder of the restore points, or "" if they are off.
func (r *RestorePoints) Store() (string, error) {
	switch *r {
	case "off":
		return "", nil
	case "on", "":
		store, _ := restore.DefaultStore() // without a home folder there are none
		return store, nil
	}
	return "", Usagef("--restore-points and CAIN_RESTORE_POINTS must be on or off")
}
