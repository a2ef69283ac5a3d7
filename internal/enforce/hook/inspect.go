package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tailscale/hujson"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/util/shellword"
)

// Arguments returns the argv that Install was given for a command that Installed returned.
func Arguments(command string) ([]string, error) {
	words, err := shellword.Split(command)
	if i := slices.Index(words, marker); err == nil && i >= 0 && i+1 < len(words) {
		return words[i+1:], nil
	}
	return nil, errors.New("its command is not one that CAIN installs")
}

// Differences compares the settings at path with what Install would write for argv. The only
// change that it accepts is a longer timeout.
func (h *Host) Differences(path string, argv []string, timeout time.Duration) (found []string, err error) {
	command, err := h.quote(argv)
	if err != nil {
		return nil, err
	}
	d, err := openDocument(path)
	if err != nil {
		return nil, err
	}
	for _, event := range h.events {
		wanted, err := d.value(h.wrap(event.phase, command, timeout), 0)
		if err != nil {
			return nil, err
		}
		needed, difference := takeTimeout(&wanted), "is missing"
		for _, entry := range ourEntries(member(member(&d.root, "hooks"), event.name)) {
			switch given := takeTimeout(&entry); {
			case !bytes.Equal(standard(entry), standard(wanted)):
				difference = "is not as this version installs it"
			case given < needed:
				difference = fmt.Sprintf("has a timeout of %v, and needs %v", given, needed)
			default:
				difference = ""
			}
			if difference == "" {
				break
			}
		}
		if difference != "" {
			found = append(found, fmt.Sprintf("the entry for %s %s", event.name, difference))
		}
	}
	return found, nil
}

// ourEntries returns copies of the entries in an event's list that have a handler of CAIN's, without any other handler.
func ourEntries(list *hujson.Value) (entries []hujson.Value) {
	if list == nil || list.Value.Kind() != '[' {
		return nil
	}
	for _, entry := range list.Clone().Value.(*hujson.Array).Elements {
		if handlers := member(&entry, "hooks"); handlers != nil && handlers.Value.Kind() == '[' {
			group := handlers.Value.(*hujson.Array)
			if elements(group).removeIf(func(v *hujson.Value) bool { return !isOurs(v) }); len(group.Elements) > 0 {
				entries = append(entries, entry)
			}
		} else if isOurs(&entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// takeTimeout returns an entry's timeout, in its host's unit, and sets it to zero.
func takeTimeout(entry *hujson.Value) (timeout float64) {
	for v := range entry.All() {
		for _, key := range []string{"timeout", "timeoutSec"} {
			if field := member(v, key); field != nil {
				timeout, _ = strconv.ParseFloat(literal(field), 64) // anything else counts as none
				field.Value = hujson.Int(0)
			}
		}
	}
	return timeout
}

// Withdraw reports that a call which was admitted will not run.
func (g *Governor) Withdraw(ctx context.Context, e *Event) error {
	calls, err := g.calls()
	if err != nil {
		return err
	}
	return g.report(ctx, calls.take(g.callKey(e)).ids, api.NotRun, 0, nil)
}
