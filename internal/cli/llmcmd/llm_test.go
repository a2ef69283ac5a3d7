package llmcmd

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/llm/mock"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func runLLM(ctx context.Context, stdout, stderr io.Writer, args string) int {
	a := &app.App{Stdin: strings.NewReader(""), Stdout: stdout, Stderr: stderr}
	root := &cobra.Command{Use: "cainctl"}
	root.AddCommand(Command(a))
	return a.Run(ctx, root, strings.Fields("llm "+args))
}

func setEnvironment(t *testing.T, profile string) {
	for _, name := range strings.Fields("CAIN_MISSION CAIN_CREDENTIAL OPENAI_API_KEY ANTHROPIC_API_KEY GEMINI_API_KEY GOOGLE_API_KEY") {
		t.Setenv(name, "")
	}
	t.Setenv("CAIN_PROFILE", profile)
}

func fails(t *testing.T, args, want string) {
	t.Helper()
	var out strings.Builder
	if code := runLLM(t.Context(), &out, &out, args); code == 0 || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter2") {
		t.Errorf("%s: exit %d with %q, want %q", args, code, out.String(), want)
	}
}

func TestUsage(t *testing.T) {
	setEnvironment(t, t.TempDir()+"/none.json") // so that nothing starts if a check is missed
	t.Setenv("MY_HOST_API_KEY", "hunter2")
	t.Setenv("MIXED_API_KEY", "cain_hunter2")
	t.Setenv("BROKEN_API_KEY", "hunter2\r\nHost: other")
	for args, want := range map[string]string{
		"-m M":                                  "not a valid mission",
		"-m m --listen 0.0.0.0:0":               "not a loopback",
		"--listen 0.0.0.0:0":                    "--tls-cert",
		"--lease 1ms":                           "--lease",
		"--wait 0s":                             "--wait",
		"--prices none.yaml":                    "none.yaml",
		"--upstream http://[::1]/?key=hunter2":  "PROVIDER=URL",
		"--upstream a=localhost:1":              "not an http",
		"--upstream a=http://u:hunter2@[::1]":   "user name",
		"--upstream a=http://[::1]/v1/":         "before /v1",
		"--upstream a=x --upstream A=y":         "twice",
		"--upstream my-host=http://llm.example": "MY_HOST_API_KEY would cross",
		"--upstream mixed=http://[::1]":         "CAIN credential",
		"--upstream broken=http://[::1]":        "no API key has",
	} {
		fails(t, args, want)
	}
}

func TestRulesVersion1IsNamed(t *testing.T) {
	setEnvironment(t, testcluster.Start(t, testcluster.Options{Nodes: 1, Configure: func(_ int, c *server.Config) { c.MaxRules = 1 }}).ProfilePath)
	fails(t, "", "cainctl cluster upgrade")
}

func TestStartPrintsBaseURLs(t *testing.T) {
	setEnvironment(t, testcluster.Start(t, testcluster.Options{Nodes: 1}).ProfilePath)
	fails(t, "--executor nobody", "executor's key")
	fails(t, "--executor alice", "role executor")
	fails(t, "-m none", "MISSION_NOT_FOUND")

	upstream := httptest.NewServer(&mock.Provider{})
	defer upstream.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, stdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exit <- runLLM(ctx, stdout, io.Discard, "--upstream openai="+upstream.URL)
	}()
	exported := map[string]string{}
	for lines := bufio.NewScanner(output); len(exported) < 3 && lines.Scan(); {
		name, value, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "export "), "=")
		exported[name] = value
	}
	base := strings.TrimSuffix(exported["OPENAI_BASE_URL"], "/openai/v1")
	if exported["ANTHROPIC_BASE_URL"] != base+"/anthropic" || exported["GOOGLE_GEMINI_BASE_URL"] != base+"/gemini" {
		t.Fatalf("it printed %v", exported)
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, exported["OPENAI_BASE_URL"]+"/models", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	stop()
	if code := <-exit; code != 0 || response.StatusCode != http.StatusUnauthorized {
		t.Errorf("a caller with no credential got %d, and the exit code is %d", response.StatusCode, code)
	}
}
