package mcp

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cain42/cain/internal/testkit/testcluster"
)

const lastStateful = "2025-11-25"

// An sdkClient is the official SDK's client.
type sdkClient struct {
	*fixture
	*sdk.ClientSession
	progress chan float64
}

func (f *fixture) connect(transport sdk.Transport, version string) *sdkClient {
	v := &sdkClient{fixture: f, progress: make(chan float64, 10)}
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) { v.progress <- req.Params.Progress },
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"name": "bob"}}, nil
		},
	})
	v.ClientSession = must(client.Connect(f.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version}))
	f.Cleanup(func() { v.Close() })
	if got := v.InitializeResult().ProtocolVersion; got != version {
		f.Fatalf("agreed on %s, want %s", got, version)
	}
	if tools := must(v.ListTools(f.Context(), nil)).Tools; len(tools) < 5 {
		f.Fatalf("the server has %d tools", len(tools))
	}
	return v
}

func (v *sdkClient) calls(tool, arguments string, isError bool, want string) {
	v.Helper()
	params := &sdk.CallToolParams{Name: tool}
	check(v.T, json.Unmarshal([]byte(arguments), &params.Arguments))
	params.SetProgressToken("token")
	got, err := v.CallTool(v.Context(), params)
	check(v.T, err)
	text := string(must(json.Marshal([]any{got.Content, got.StructuredContent})))
	if contains(v.T, text, want); got.IsError != isError {
		v.Fatalf("%s gave %s", tool, text)
	}
}

func (f *fixture) overStdio(argv ...string) sdk.Transport {
	r, w := f.runStdio(argv...)
	return &sdk.IOTransport{Reader: r, Writer: w}
}

func (f *fixture) overHTTP(argv ...string) sdk.Transport {
	address := fmt.Sprint("127.0.0.1:", testcluster.ReservePorts(f, 1))
	server := exec.Command(argv[0], append(argv[1:], "-http", address)...)
	check(f, server.Start())
	f.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	await(f.T, "the server", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return &sdk.StreamableClientTransport{Endpoint: f.serve("http://"+address, nil)}
}

func TestSDKServers(t *testing.T) {
	t.Parallel()
	const module = "github.com/modelcontextprotocol/go-sdk/"
	dir := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, module+"examples/server/memory", module+"conformance/everything-server")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	memory, everything := filepath.Join(dir, "memory"), filepath.Join(dir, "everything-server")
	scenarios := map[string]func(*fixture){
		"memory/http/" + lastStateful: func(f *fixture) { useMemory(f, (*fixture).overHTTP, memory, lastStateful) },
	}
	for _, version := range []string{lastStateful, firstStateless} {
		scenarios["memory/stdio/"+version] = func(f *fixture) { useMemory(f, (*fixture).overStdio, memory, version) }
		scenarios["everything/stdio/"+version] = func(f *fixture) { useEverything(f.connect(f.overStdio(everything), version)) }
		scenarios["everything/http/"+version] = func(f *fixture) {
			useEverything(f.connect(f.overHTTP(everything, fmt.Sprint("-stateless=", version == firstStateless)), version))
		}
	}
	runScenarios(t, scenarios)
}

func useMemory(f *fixture, over func(*fixture, ...string) sdk.Transport, server, version string) {
	f.gateway.Map = must(loadMap(f.T, "tools: [{name: delete_entities, resource: 'mcp:s/banned'}]"))
	v := f.connect(over(f, server), version)
	v.calls("create_entities", `{"entities":[{"name":"bob","entityType":"person","observations":[]}]}`, false, "bob")
	v.calls("delete_entities", `{"entityNames":["bob"]}`, true, "PROHIBITED_OUTCOME")
	v.calls("read_graph", `{}`, false, "bob")
	f.outcomes("SUCCEEDED", "SUCCEEDED")
}

func useEverything(v *sdkClient) {
	v.calls("test_tool_with_progress", `{}`, false, "token")
	for _, want := range []float64{0, 50, 100} {
		if got := receive(v.T, v.progress); got != want {
			v.Fatalf("progress is %v, want %v", got, want)
		}
	}
	v.calls("test_x_mcp_header", `{"region":"north"}`, false, "north")
	v.calls("test_error_handling", `{}`, true, "error")
	v.calls("test_input_required_result_elicitation", `{}`, false, "Hello, bob")
	if v.InitializeResult().ProtocolVersion == firstStateless {
		v.outcomes("SUCCEEDED", "SUCCEEDED", "FAILED", "INTERRUPTED", "SUCCEEDED") // each round is an action
	} else {
		v.outcomes("SUCCEEDED", "SUCCEEDED", "FAILED", "SUCCEEDED")
	}
	v.cancelMission()
	v.calls("test_simple_text", `{}`, true, "MISSION_CANCELLED")
	must(v.ReadResource(v.Context(), &sdk.ReadResourceParams{URI: "test://static-text"}))
}
