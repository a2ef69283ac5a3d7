package clusterdir

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/lazy"
)

// set parses text into the setting's field. Its error is printed right after the quoted text.
func (s Setting) set(c *NodeConfig, text string, quoted bool) error {
	field := reflect.ValueOf(c).Elem().FieldByIndex(s.field.Index)
	if s.Kind() == "string" {
		field.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	switch s.Kind() {
	case "bool":
		on, err := parseSwitch(text)
		field.SetBool(on)
		return err
	case "duration":
		d, err := parseDuration(text)
		field.SetInt(int64(d))
		return err
	}
	parse, largest := yamlfile.ParseCount, uint64(math.MaxUint64)>>(64-field.Type().Bits())
	if strings.Contains(s.Name, "byte") {
		parse = yamlfile.ParseBytes
	}
	if field.CanInt() {
		largest /= 2
	}
	n, plain := parseInteger(text, quoted)
	if !plain {
		amount, err := parse(text)
		if err != nil {
			return err
		}
		if n = uint64(amount); strings.EqualFold(text, "unlimited") {
			n = min(n, largest)
		}
	}
	if n > largest {
		return fmt.Errorf("is larger than the limit of %d", largest)
	}
	if field.CanInt() {
		field.SetInt(int64(n))
	} else {
		field.SetUint(n)
	}
	return nil
}

// octal matches the numbers that YAML reads otherwise than people do.
var octal = lazy.Regexp(`^0+[1-7][0-7]+$`)

// parseInteger reads YAML's own integers, such as 0x4000, over the whole range of a setting.
func parseInteger(text string, quoted bool) (uint64, bool) {
	text, base := strings.ReplaceAll(strings.TrimPrefix(text, "+"), "_", ""), 10
	if strings.ContainsAny(text, "xob") {
		base = 0
	}
	n, err := strconv.ParseUint(text, base, 64)
	return n, err == nil && (quoted || !octal().MatchString(text))
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "t", "1":
		return true, nil
	case "false", "no", "off", "f", "0":
		return false, nil
	}
	return false, errors.New("is not true or false")
}

// parseDuration reads Go's durations, such as 1500us, as well as those of the other files.
func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(strings.ToLower(text)); err == nil {
		return d, nil
	}
	ms, err := yamlfile.ParseDuration(text)
	if err == nil && (ms == contract.Unlimited || ms > int64(math.MaxInt64/time.Millisecond)) {
		return 0, errors.New("is too long; write a duration such as 500ms or 30s")
	}
	return time.Duration(ms) * time.Millisecond, err
}
