package mcpcmd

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func run(ctx context.Context, stdout, stderr io.Writer, args ...string) int {
	a := &app.App{Stdin: strings.NewReader(""), Stdout: stdout, Stderr: stderr}
	root := &cobra.Command{Use: "cainctl"}
	root.AddCommand(Command(a))
	return a.Run(ctx, root, append([]string{"mcp"}, args...))
}

func writeFile(t *testing.T, text string) string {
	name := t.TempDir() + "/file"
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestDefaultWaitEndsBeforeClientsGiveUp(t *testing.T) {
	if wait, err := Command(&app.App{}).Flags().GetDuration("wait"); err != nil || wait <= 0 || wait > 55*time.Second {
		t.Errorf("the default is %s: %v", wait, err)
	}
}

func TestUsage(t *testing.T) {
	t.Setenv("CAIN_MISSION", "")
	t.Setenv("CAIN_PROFILE", t.TempDir()+"/none.json") // so that nothing starts if a check is missed
	t.Setenv(authorizationVariable, "Bearer hunter2")
	t.Setenv("KEY", "hunter2")
	t.Setenv("TWO_LINES", "hunter2\r\nHost: other")
	releasing := writeFile(t, "tools: [{name: refund, cost: {amount: 1, unit: cents}, on_error: release}]")
	for args, want := range map[string]string{
		"cat":                                    "no mission",
		"-m M cat":                               "not a valid mission",
		"-m m":                                   "name one server",
		"-m m --upstream http://localhost cat":   "name one server",
		"-m m --listen localhost:1 cat":          "need --upstream",
		"-m m --lease 1ms cat":                   "--lease",
		"-m m --server a/b cat":                  "cannot name a server",
		"-m m --map none.yaml cat":               "none.yaml",
		"-m m --context mcp_tool=x cat":          "twice",
		"-m m --upstream localhost:1":            "not an http",
		"-m m --upstream http://u:hunter2@[::1]": "user name",
		"-m m --upstream http://shop.invalid":    "in the clear",

		"-m m --header A=env:B cat":                                         "needs --upstream",
		"-m m --upstream http://localhost --header X-Api-Key=hunter2":       "never the value",
		"-m m --upstream http://localhost --header X-Api-Key:hunter2":       "never the value",
		"-m m --upstream http://localhost --header X-Api-Key=env:hunter2":   "not set",
		"-m m --upstream http://localhost --header X-Api-Key=file:hunter2":  "no such file",
		"-m m --upstream http://localhost --header X-Api-Key=env:TWO_LINES": "one line",
		"-m m --upstream http://localhost --header mcp_name=env:KEY":        "belongs to the protocol",
		"-m m --upstream http://localhost --header authorization=env:KEY":   "twice",
		"-m m --map " + releasing + " cat":                                  "--executor NAME",

		"-m m --upstream http://localhost --listen :0":         "not a loopback",
		"--upstream https://localhost --listen :0":             "pass --tls-cert",
		"--upstream https://localhost --tls-cert c":            "together",
		"--upstream https://localhost --drain -1s":             "negative",
		"-m m --confine auto cat":                              "isolated or off",
		"-m m --env TOKEN=hunter2 cat":                         "need --confine isolated",
		"-m m --confine isolated --upstream https://localhost": "needs a command",
		"-m m --drain 1s cat":                                  "need --upstream",
	} {
		var stderr strings.Builder
		code := run(t.Context(), io.Discard, &stderr, strings.Fields(args)...)
		if code != app.ExitWrapperFailed || !strings.Contains(stderr.String(), want) || strings.Contains(stderr.String(), "hunter2") {
			t.Errorf("%s: exit %d, %s", args, code, &stderr)
		}
	}
}

func TestServers(t *testing.T) {
	t.Setenv("CAIN_PROFILE", testcluster.Start(t, testcluster.Options{}).ProfilePath)
	t.Setenv("CAIN_MISSION", "absent")
	t.Setenv(authorizationVariable, "Bearer own")
	t.Setenv("SSH_AUTH_SOCK", t.TempDir()+"/agent")
	t.Setenv("SHOP_TOKEN", "kept")

	t.Run("stdio", func(t *testing.T) {
		var env strings.Builder
		code := run(t.Context(), &env, io.Discard, "sh", "-c", `env | grep -E '^(CAIN_|SSH_AUTH_SOCK|SHOP_TOKEN)'; exit 7`)
		if code != 7 || env.String() != "SHOP_TOKEN=kept\n" {
			t.Errorf("exit %d, with the variables %q", code, &env)
		}
		if code := run(t.Context(), io.Discard, io.Discard, "no-such-mcp-server"); code != app.ExitNotFound {
			t.Errorf("exit %d for a missing server", code)
		}
	})
	t.Run("http", func(t *testing.T) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.WriteString(w, req.Header.Get("Authorization")+","+req.Header.Get("X-Api-Key")+","+req.Header.Get("X-Team")+".")
		}))
		defer server.Close()
		ctx, stop := context.WithCancel(t.Context())
		notes, stderr := io.Pipe()
		exit := make(chan int, 1)
		team := writeFile(t, "\ufeffblue\r\n")
		go func() {
			exit <- run(ctx, io.Discard, stderr, "--upstream", server.URL, "--header", "x-api-key=env:SHOP_TOKEN", "--header", "X-Team=file:"+team)
		}()
		line, _ := bufio.NewReader(notes).ReadString('\n')
		notes.Close()
		address := strings.TrimSpace(strings.TrimPrefix(line, "cainctl: serving MCP at "))
		for body, want := range map[string]string{
			`{"id":1,"method":"ping"}`:                             "Bearer own,kept,blue.",
			`{"id":1,"method":"tools/call","params":{"name":"x"}}`: "CAIN did not run this call",
		} {
			reply, err := http.Post(address, "application/json", strings.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			got, _ := io.ReadAll(reply.Body)
			if reply.Body.Close(); !strings.Contains(string(got), want) {
				t.Errorf("%s got %s", body, got)
			}
		}
		if stop(); <-exit != 0 {
			t.Error("a requested stop must exit with 0")
		}
	})
}

func TestProductLeavesOutTheSDK(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", "github.com/cain42/cain/cmd/cainctl").Output()
	if err != nil || strings.Contains(string(deps), "modelcontextprotocol") {
		t.Fatalf("cainctl links the MCP SDK, or cannot be listed: %v", err)
	}
}
