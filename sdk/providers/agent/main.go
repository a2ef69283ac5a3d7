// Agent is a scripted coding agent for the tests of 'cainctl run'. It calls a model with
// Anthropic's SDK, and keeps its files and calls its hooks as Claude Code does.
//
//	agent login TOKEN THEME   store a login and a setting in the home folder
//	agent work LINE...        ask the model before each shell line, and run those that the hook allows
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

func main() {
	log.SetFlags(0)
	credentials := filepath.Join(os.Getenv("HOME"), ".claude", ".credentials.json")
	settings := filepath.Join(os.Getenv("HOME"), ".claude.json")
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "login":
		check(save(credentials, args[1]))
		check(save(settings, args[2]))
	case len(args) > 1 && args[0] == "work":
		var token, theme string
		check(load(credentials, &token))
		check(load(settings, &theme))
		fmt.Printf("theme: %s\nkey: %s\n", theme, os.Getenv("ANTHROPIC_API_KEY"))
		check(work(token, args[1:]))
	default:
		log.Fatal("usage: agent login TOKEN THEME | agent work LINE...")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// save renames a new file into place, which needs a writable folder around it.
func save(path, value string) error {
	text, _ := json.Marshal(value) // a string always encodes
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".tmp", text, 0o600), os.Rename(path+".tmp", path))
}

// load leaves value alone if there is no file.
func load(path string, value any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

func work(token string, lines []string) error {
	if os.Getenv("ANTHROPIC_BASE_URL") == "" {
		return errors.New("ANTHROPIC_BASE_URL is not set, and the real API is not for tests")
	}
	var options []option.RequestOption
	// As in Claude Code, a key in the environment comes before the login.
	if os.Getenv("ANTHROPIC_API_KEY") == "" {
		options = append(options, option.WithAuthToken(token))
	}
	client := anthropic.NewClient(options...)
	for i, line := range lines {
		if err := ask(&client, line); err != nil {
			return err
		}
		id := fmt.Sprintf("toolu_%d_%d", os.Getpid(), i)
		if reason, err := callHooks("PreToolUse", id, line); err != nil {
			fmt.Printf("denied: %s: %s\n", line, reason)
			continue
		}
		if output, err := exec.Command("sh", "-c", line).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", line, err, output)
		}
		if _, err := callHooks("PostToolUse", id, line); err != nil {
			return err
		}
		fmt.Println("ran:", line)
	}
	return nil
}

func ask(client *anthropic.Client, prompt string) error {
	stream := client.Messages.NewStreaming(context.Background(), anthropic.MessageNewParams{Model: "claude-opus-5", MaxTokens: 100,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))}})
	defer stream.Close()
	var message anthropic.Message
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			return err
		}
	}
	if stream.Err() == nil && message.Usage.OutputTokens == 0 {
		return errors.New("the model's answer is empty")
	}
	return stream.Err()
}

// callHooks runs the commands that the folder's settings have for an event of the tool Bash.
func callHooks(event, id, line string) (output []byte, err error) {
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	check(load(".claude/settings.local.json", &settings))
	dir, err := os.Getwd()
	check(err)
	input, err := json.Marshal(map[string]any{"session_id": "scripted", "cwd": dir, "hook_event_name": event,
		"tool_name": "Bash", "tool_use_id": id, "tool_input": map[string]string{"command": line}})
	check(err)
	for _, group := range settings.Hooks[event] {
		for _, hook := range group.Hooks {
			cmd := exec.Command("sh", "-c", hook.Command)
			cmd.Stdin = bytes.NewReader(input)
			if output, err = cmd.CombinedOutput(); err != nil {
				return output, err
			}
		}
	}
	return nil, nil
}
