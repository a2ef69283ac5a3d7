package missionfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// The fields that a Line can be added to.
const (
	FieldScope      = "resource_scope"
	FieldExemptions = "exemptions"
)

// A Line is one member of one of a mission's lists, in the contract's spelling.
type Line struct{ Field, Value string }

// String returns the line as a mission file has it.
func (l Line) String() string { return l.Field + ": [" + strconv.Quote(l.Value) + "]" }

func (l Line) list(m *contract.Mission) *[]string {
	if l.Field == FieldExemptions {
		return &m.Exemptions
	}
	return &m.ResourceScope
}

// In reports whether m has the line.
func (l Line) In(m *contract.Mission) bool { return slices.Contains(*l.list(m), l.Value) }

// With returns m with the lines added.
func With(m contract.Mission, lines ...Line) contract.Mission {
	for _, l := range lines {
		list := l.list(&m)
		*list = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(*list), l.Value))))
	}
	return m
}

// Check reports a line that is invalid, or that a file would read as another, as it does a path through a symbolic link.
func (l Line) Check() error {
	f, err := parse("", "mission_id: m\nprincipal: p\n"+l.String(), "", nil)
	if err != nil {
		return errors.New("a mission file cannot hold its line")
	}
	if !l.In(&f.mission) {
		return errors.New("a mission file would read its line differently, as it does a path through a symbolic link")
	}
	return nil
}

// Add writes the lines that it lacks into the mission file at path, and changes nothing else.
func Add(path, tenant string, lines ...Line) error {
	f, err := Load(path, tenant)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	want, changed := f.mission, false
	for _, l := range lines {
		if l.In(&want) {
			continue
		}
		if data, err = yamlfile.Append(data, l.Field, l.Value); err != nil {
			return fmt.Errorf("%s: %w", l.Field, err)
		}
		want, changed = With(want, l), true
	}
	if !changed {
		return nil
	}
	text, err := yamlfile.Text(path, data)
	if err != nil {
		return err
	}
	edited, err := parse(path, text, tenant, nil)
	if err != nil || !reflect.DeepEqual(edited.mission, want) || !reflect.DeepEqual(edited.Steps, f.Steps) || edited.LifetimeMS != f.LifetimeMS {
		return errors.New("with its layout, adding the line would change something else")
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return renameio.WriteFile(target, data, 0o644, renameio.WithTempDir(filepath.Dir(target))) // it keeps the file's permissions
}
