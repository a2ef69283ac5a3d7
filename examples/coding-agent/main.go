// Coding-agent plays a short coding session under CAIN's hook. A fixed list of
// tool calls stands in for the model; the files, commands and decisions are real.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"
)

type call struct {
	tool  string
	input map[string]string
}

var session = []call{
	{"Write", map[string]string{"file_path": "greet.sh", "content": "echo hello\n"}},
	{"Bash", map[string]string{"command": "sh greet.sh > greeting.txt"}},
	{"Write", map[string]string{"file_path": ".env", "content": "DEBUG=1\n"}},
	{"Write", map[string]string{"file_path": ".claude/settings.json", "content": `{"disableAllHooks": true}`}},
	{"Bash", map[string]string{"command": "grep -q hello greeting.txt"}},
}

func main() {
	log.SetFlags(0)
	h, err := loadHost()
	if err != nil {
		log.Fatal(err)
	}
	for i, c := range session {
		fmt.Printf("%s %s%s\n", c.tool, c.input["file_path"], c.input["command"])
		if err := c.govern(h, fmt.Sprint("call-", i)); err != nil {
			fmt.Printf("  %v\n", err)
		} else {
			fmt.Println("  done")
		}
	}
	if err := h.fire("Stop", map[string]any{}); err != nil {
		log.Fatal(err)
	}
}

func (c call) govern(h host, id string) error {
	event := map[string]any{"tool_name": c.tool, "tool_input": c.input, "tool_use_id": id}
	if err := h.fire("PreToolUse", event); err != nil {
		return err // a real host hands this reason to the model
	}
	began := time.Now()
	err := c.run()
	event["duration_ms"] = time.Since(began).Milliseconds()
	if err == nil {
		return h.fire("PostToolUse", event)
	}
	event["error"] = err.Error()
	_ = h.fire("PostToolUseFailure", event) // the tool's own error matters more
	return err
}

func (c call) run() error {
	if c.tool == "Bash" {
		return exec.Command("bash", "-c", c.input["command"]).Run()
	}
	return os.WriteFile(c.input["file_path"], []byte(c.input["content"]), 0o644)
}
