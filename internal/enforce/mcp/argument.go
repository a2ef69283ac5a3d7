package mcp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An argument names one of a call's arguments; "order.id" is inside "order".
type argument string

func parseArgument(text string) (argument, error) {
	if slices.Contains(strings.Split(text, "."), "") || strings.ContainsAny(text, "{} ") {
		return "", errors.New("is not an argument's name, such as amount or order.id")
	}
	return argument(text), nil
}

func (a argument) errorf(format string, args ...any) error {
	return fmt.Errorf("the argument %q %w", string(a), fmt.Errorf(format, args...))
}

func (a argument) value(arguments object) (value jsontext.Value, err error) {
	if strings.Contains(string(a), ".") && arguments[string(a)] != nil {
		return nil, a.errorf("must be nested, not one key with a dot")
	}
	for key := range strings.SplitSeq(string(a), ".") {
		if value != nil {
			arguments = objectOf(value)
		}
		if err := arguments.checkKeys(key); err != nil {
			return nil, err
		}
		if value = arguments[key]; value == nil {
			return nil, a.errorf("is missing")
		}
	}
	return value, nil
}

func (a argument) text(arguments object) (string, error) {
	value, err := a.value(arguments)
	if err != nil {
		return "", err
	}
	text, ok := textOf(value)
	if !ok || strings.Contains(text, "\x00") {
		return "", a.errorf("must be a string, with no NUL in it")
	}
	return text, nil
}
