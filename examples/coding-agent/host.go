package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// A host runs the hooks in a project's settings, as Claude Code does.
type host struct {
	dir   string
	Hooks map[string][]struct {
		Hooks []struct{ Command string }
	}
}

func loadHost() (h host, err error) {
	text, err := os.ReadFile(".claude/settings.local.json")
	if err != nil {
		return h, fmt.Errorf("run 'cainctl quickstart claude' here first: %w", err)
	}
	if err := json.Unmarshal(text, &h); err != nil {
		return h, err
	}
	h.dir, err = os.Getwd()
	return h, err
}

// fire sends an event to its hooks, and returns the error of the first that blocks it.
func (h host) fire(name string, event map[string]any) error {
	event["hook_event_name"], event["cwd"], event["session_id"] = name, h.dir, fmt.Sprint("example-", os.Getpid())
	text, err := json.Marshal(event)
	if err != nil {
		return err
	}
	for _, group := range h.Hooks[name] {
		for _, hook := range group.Hooks {
			cmd := exec.Command("sh", "-c", hook.Command)
			cmd.Stdin = bytes.NewReader(text)
			if reason, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s (%w)", strings.TrimSpace(string(reason)), err)
			}
		}
	}
	return nil
}
