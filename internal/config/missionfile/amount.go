package missionfile

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/lazy"
)

// amountText matches what could be an amount, with its window if it has one.
var amountText = lazy.Regexp(`\$?\d(?:[\w.]|,\d| [A-Za-z])*(?: ?/ ?[A-Za-z]+)?`)

// SetAmount changes a budget, or with a window a limit, that the mission file at path
// states. It tries each amount in the file until one edit changes exactly that.
func SetAmount(path string, d contract.Dimension, window contract.Window, amount int64) error {
	f, err := Load(path, "")
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	want, value := f.mission, FormatAmount(d, amount)
	want.Limits = slices.Clone(want.Limits)
	if i := slices.IndexFunc(want.Limits, func(l contract.Limit) bool { return l.Dimension == d.String() && l.Window == window }); i >= 0 {
		want.Limits[i].Amount = amount
		value = FormatLimit(want.Limits[i])
	} else if window == "" {
		want.Budget[d] = amount
	} else {
		return errors.New("it has no such limit")
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	const tries = 1000
	for _, at := range amountText().FindAllIndex(data, tries) {
		edited := slices.Concat(data[:at[0]], []byte(value), data[at[1]:])
		text, _ := yamlfile.Text(path, edited) // an empty text does not parse
		got, err := parse(path, text, "", nil)
		if err == nil && reflect.DeepEqual(got.mission, want) && reflect.DeepEqual(got.Steps, f.Steps) && got.LifetimeMS == f.LifetimeMS {
			return renameio.WriteFile(target, edited, 0o644, renameio.WithTempDir(filepath.Dir(target)))
		}
	}
	return errors.New("it does not state that amount")
}
