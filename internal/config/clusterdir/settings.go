package clusterdir

import (
	"reflect"
	"strings"
	"time"
)

// A Setting is a scalar of node.yaml, which the environment or a flag can override.
// Its field's type says how it is read. A number with "byte" in its name is a size, such as 64MiB.
type Setting struct {
	// Name is the key in node.yaml.
	Name  string
	field reflect.StructField
}

// Settings lists every scalar of node.yaml.
func Settings() []Setting { return settingsOf(reflect.TypeFor[NodeConfig](), nil) }

func settingsOf(t reflect.Type, path []int) (settings []Setting) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		field.Index = append(append([]int(nil), path...), field.Index...)
		switch field.Type.Kind() {
		case reflect.Struct:
			settings = append(settings, settingsOf(field.Type, field.Index)...)
		case reflect.Slice, reflect.Map:
		default:
			settings = append(settings, Setting{name, field})
		}
	}
	return settings
}

// Variable returns the setting's name in the environment.
func (s Setting) Variable() string { return "CAIN_" + strings.ToUpper(s.Name) }

// Flag returns the setting's name on the command line, without dashes.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Name, "_", "-") }

// Kind returns "string", "bool", "duration" or "number".
func (s Setting) Kind() string {
	switch kind := s.field.Type.Kind(); {
	case s.field.Type == reflect.TypeFor[time.Duration]():
		return "duration"
	case kind == reflect.String || kind == reflect.Bool:
		return kind.String()
	}
	return "number"
}

// An Override is a value for a setting, with the variable or flag that gave it.
type Override struct {
	Setting
	Source, Value string
}
