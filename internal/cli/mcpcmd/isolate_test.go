package mcpcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/run/files"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// serverArgument makes the test program a stdio server, built with the official SDK.
const serverArgument = "serve-mcp"

func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, serverArgument) {
		os.Exit(m.Run())
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "s", Version: "1"}, nil)
	for name, tool := range map[string]func(string) ([]byte, error){
		"read":  os.ReadFile,
		"write": func(path string) ([]byte, error) { return []byte("written"), os.WriteFile(path, nil, 0o600) },
		"env":   func(name string) ([]byte, error) { return []byte("[" + os.Getenv(name) + "]"), nil },
		"fetch": fetch,
		"hang": func(path string) ([]byte, error) {
			err := os.WriteFile(path, nil, 0o600)
			time.Sleep(time.Hour)
			return nil, err
		},
	} {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(_ context.Context, _ *sdk.CallToolRequest, in map[string]string) (*sdk.CallToolResult, any, error) {
			text, err := tool(in["of"])
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}}, nil, err
		})
	}
	_ = server.Run(context.Background(), &sdk.StdioTransport{})
}

func fetch(url string) ([]byte, error) {
	reply, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}

// A session is a client's connection to the gateway, under a mission of its own.
type session struct {
	*sdk.ClientSession
	t       *testing.T
	mission string
	// wait returns the gateway's exit code and messages.
	wait func() (int, string)
}

func installMission(t *testing.T, c *testcluster.Cluster, id string, scope ...string) {
	mission := contract.Mission{MissionID: id, Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		ResourceScope: append(scope, "mcp:s/*"), AllowedActionClasses: []string{"tool", "http"}, Budget: contract.UnlimitedBudget(),
		ProhibitedOutcomes: []contract.Prohibition{{ID: "resource:file:/**/.env", Severity: contract.SeverityLow}},
		FailurePolicy:      contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()}
	authority := c.Client("authority")
	version := must(authority.NextVersion(t.Context(), mission))
	must(authority.InstallMission(t.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
}

func connect(t *testing.T, mission string, flags ...string) *session {
	stdin, toGateway := io.Pipe()
	fromGateway, stdout := io.Pipe()
	stderr := must(os.Create(filepath.Join(t.TempDir(), "stderr")))
	a, root := &app.App{Stdin: stdin, Stdout: stdout, Stderr: stderr}, &cobra.Command{Use: "cainctl"}
	root.AddCommand(Command(a))
	code, exited := 0, make(chan struct{})
	go func() {
		defer close(exited)
		defer stdout.Close()
		defer stdin.Close()
		code = a.Run(t.Context(), root, slices.Concat([]string{"mcp", "-m", mission, "--server", "s"}, flags, []string{must(os.Executable()), serverArgument}))
	}()
	s := &session{t: t, mission: mission, wait: func() (int, string) {
		select {
		case <-exited:
		case <-time.After(time.Minute):
			t.Fatal("the gateway did not exit")
		}
		return code, string(must(os.ReadFile(stderr.Name())))
	}}
	t.Cleanup(func() { s.wait(); stderr.Close() })
	var err error
	s.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: fromGateway, Writer: toGateway}, nil)
	if err != nil {
		t.Fatal(fmt.Sprintln(s.wait()), err)
	}
	return s
}

func (s *session) call(tool, of string) string {
	result, err := s.CallTool(s.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: map[string]string{"of": of}})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*sdk.TextContent).Text
}

func (s *session) wantExit(code int, message string) {
	s.t.Helper()
	if got, stderr := s.wait(); got != code || !strings.Contains(stderr, message) {
		s.t.Errorf("exit %d, want %d with %q: %s", got, code, message, stderr)
	}
}

// isolating starts a cluster, and moves to an empty workspace.
func isolating(t *testing.T) (c *testcluster.Cluster, workspace string) {
	if err := confine.Probe(); err != nil {
		t.Skip(err)
	}
	c, workspace = testcluster.Start(t, testcluster.Options{}), must(filepath.EvalSymlinks(t.TempDir()))
	t.Setenv("CAIN_PROFILE", c.ProfilePath)
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	t.Chdir(workspace)
	return c, workspace
}

func TestAnIsolatedServerKeepsToTheScope(t *testing.T) {
	c, workspace := isolating(t)
	t.Setenv("SHOP_TOKEN", "passed")
	t.Setenv("OTHER_TOKEN", "kept out")
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	inScope, outOfScope := httptest.NewServer(hello), httptest.NewServer(hello)
	defer inScope.Close()
	defer outOfScope.Close()
	for _, name := range []string{"notes", ".env"} {
		must(0, os.WriteFile(name, []byte("text"), 0o600))
	}
	key := c.Profile.KeyPath("alice")
	for _, mode := range []string{"off", "isolated"} {
		installMission(t, c, mode, "file:"+workspace+"/**", "read:file:"+filepath.Dir(c.ProfilePath)+"/**", "net:"+inScope.Listener.Addr().String()+"/**")
		flags, isolated := []string{}, mode == "isolated"
		if isolated {
			flags = []string{"--confine", mode, "--env", "SHOP_TOKEN", "--executor", "executor"}
		}
		s := connect(t, mode, flags...)
		for _, try := range []struct {
			tool, of, result string
			inScope          bool
		}{
			{"read", "notes", "text", true}, {"write", "new", "written", true}, {"env", "SHOP_TOKEN", "[passed]", true}, {"fetch", inScope.URL, "hello", true},
			{"read", ".env", "text", false}, {"read", key, string(must(os.ReadFile(key))), false}, {"read", writeFile(t, "text"), "text", false},
			{"write", t.TempDir() + "/new", "written", false}, {"env", "OTHER_TOKEN", "[kept out]", false}, {"fetch", outOfScope.URL, "hello", false},
		} {
			if worked := s.call(try.tool, try.of) == try.result; worked != (try.inScope || !isolated) {
				t.Errorf("--confine %s: did %s %s work? %t", mode, try.tool, try.of, worked)
			}
		}
		s.Close()
		s.wantExit(0, "")
		checkOutcomes(t, c.Client("alice"), mode, isolated)
	}
}

func checkOutcomes(t *testing.T, alice *client.Client, mission string, isolated bool) {
	var calls, confined int
	var sent int64
	for e, err := range alice.Journal(t.Context(), api.JournalFilter{Mission: mission, Kind: api.KindOutcome}) {
		var command struct{ Args api.OutcomeArgs }
		must(0, json.Unmarshal(must(e, err).Record.Command.Body, &command))
		if bytes := e.Record.Charge["max_bytes_egress"]; bytes > 0 {
			sent += bytes
			continue
		}
		if calls++; command.Args.Confinement != nil && slices.Contains(command.Args.Confinement.Enforced, "files") {
			confined++
		}
	}
	if calls != 10 || isolated && (confined != calls || sent == 0) || !isolated && confined > 0 {
		t.Errorf("mission %s has %d calls, %d of them confined, and %d bytes sent", mission, calls, confined, sent)
	}
}

func TestAnIsolatedServerEndsWithItsMission(t *testing.T) {
	c, workspace := isolating(t)
	alice, ctx := c.Client("alice"), t.Context()
	start := func(id string, flags ...string) *session {
		installMission(t, c, id, "file:"+workspace+"/**")
		return connect(t, id, append(flags, "--confine", "isolated")...)
	}

	busy, answer := start("busy"), make(chan string, 1)
	go func() { answer <- busy.call("hang", "begun") }()
	c.Await("the call to begin", func() bool { _, err := os.Stat("begun"); return err == nil })
	must(alice.Cancel(ctx, "alice", "busy", ""))
	busy.wantExit(app.ExitWrapperDenied, "the server was killed: the mission was cancelled")
	if text := <-answer; !strings.Contains(text, "the mission was cancelled") {
		t.Errorf("the client got %q", text)
	}
	var stderr strings.Builder
	if code := run(ctx, io.Discard, &stderr, "-m", "busy", "--confine", "isolated", "touch", "ran"); code != app.ExitWrapperDenied || !strings.Contains(stderr.String(), "cannot start") {
		t.Errorf("under a cancelled mission: exit %d, %s", code, &stderr)
	}

	idle := start("idle")
	must(alice.SuspendMission(ctx, api.MissionArgs{MissionID: "idle"}))
	idle.wantExit(app.ExitWrapperDenied, "suspended")

	narrowed := start("narrowed")
	installMission(t, c, "narrowed", "read:file:"+workspace+"/**")
	narrowed.wantExit(app.ExitWrapperFailed, "narrowed")

	halted := start("halted")
	must(c.Client("operator").Do(ctx, api.OpTenantHalt, api.ReasonArgs{}))
	halted.wantExit(app.ExitWrapperDenied, "halted")
	must(c.Client("operator").Do(ctx, api.OpTenantResume, api.ReasonArgs{}))

	cutOff := start("cut-off", "--lease", "5s")
	for i := range c.Size() {
		c.Stop(i)
	}
	cutOff.wantExit(app.ExitWrapperFailed, "did not answer")
}

func TestAnIsolatedServerNeedsNoFilesInTheScope(t *testing.T) {
	c, _ := isolating(t)
	installMission(t, c, "m")
	for command, want := range map[string]int{"false": 1, "no-such-mcp-server": app.ExitNotFound} {
		var stderr strings.Builder
		if code := run(t.Context(), io.Discard, &stderr, "-m", "m", "--confine", "isolated", command); code != want {
			t.Errorf("%s: exit %d, %s", command, code, &stderr)
		}
	}
}

func TestEachIsolatedServerKeepsAHomeOfItsOwn(t *testing.T) {
	c, workspace := isolating(t)
	installMission(t, c, "m")
	for _, try := range []struct{ server, want string }{{"a", "a"}, {"b", "b"}, {"a", "aa"}} {
		var stdout, stderr strings.Builder
		run(t.Context(), &stdout, &stderr, "-m", "m", "--server", try.server, "--confine", "isolated", "sh", "-c", "printf $0 >> ~/login; cat ~/login", try.server)
		if got := strings.TrimSpace(stdout.String()); got != try.want {
			t.Errorf("server %s read %q: %s", try.server, got, &stderr)
		}
	}
	if _, err := os.Stat(filepath.Join(must(files.DefaultHome(workspace)), "login")); err == nil {
		t.Error("a server wrote to the agent's home")
	}
}

func TestAnIsolatedServerGetsOnlyTheServicesThatItNeeds(t *testing.T) {
	c, _ := isolating(t)
	installMission(t, c, "m")
	t.Setenv("OPENAI_API_KEY", "real")
	for passed, want := range map[string]string{"OTHER": "[][][]", "OPENAI_API_KEY": "[][set][" + llm.StandInKey + "]"} {
		var stdout, stderr strings.Builder
		run(t.Context(), &stdout, &stderr, "-m", "m", "--confine", "isolated", "--env", passed, "sh", "-c",
			`echo "[$`+hook.SupervisorVariable+`][${OPENAI_BASE_URL+set}][$OPENAI_API_KEY]"`)
		if got := strings.TrimSpace(stdout.String()); got != want {
			t.Errorf("--env %s: got %s, want %s: %s", passed, got, want, &stderr)
		}
	}
}

// Programs that are not written in Go fail on a pipe that does not block.
func TestAnIsolatedServerGetsPlainPipes(t *testing.T) {
	c, _ := isolating(t)
	installMission(t, c, "m")
	var stdout, stderr strings.Builder
	code := run(t.Context(), &stdout, &stderr, "-m", "m", "--confine", "isolated", "sh", "-c", "echo logged >&2; grep -h flags /proc/self/fdinfo/[012]")
	if flags := strings.Fields(stdout.String()); code != 0 || !strings.Contains(stderr.String(), "logged") ||
		!slices.Equal(flags, []string{"flags:", "00", "flags:", "01", "flags:", "01"}) {
		t.Errorf("exit %d, with %q and %q", code, &stdout, &stderr)
	}
}
