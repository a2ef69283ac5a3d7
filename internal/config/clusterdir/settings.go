package clusterdir

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
)

// A Setting is a scalar of node.yaml, which the environment or a flag can override.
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

func (o Override) apply(c *NodeConfig) (err error) {
	field, text := reflect.ValueOf(c).Elem().FieldByIndex(o.field.Index), strings.TrimSpace(o.Value)
	want := "a whole number within the setting's range"
	switch o.Kind() {
	case "string":
		field.SetString(text)
	case "bool":
		var on bool
		on, err = strconv.ParseBool(strings.ToLower(text))
		field.SetBool(on)
		want = "true or false"
	case "duration":
		var d time.Duration
		d, err = time.ParseDuration(strings.ToLower(text))
		field.SetInt(int64(d))
		want = "a duration such as 500ms"
	default:
		if _, err = strconv.ParseUint(text, 10, 64); err == nil { // YAML would cut a fraction off
			err = yaml.Unmarshal([]byte(text), field.Addr().Interface())
		}
	}
	if err != nil {
		return fmt.Errorf("%s is %.80q; it must be %s", o.Source, o.Value, want)
	}
	return nil
}
