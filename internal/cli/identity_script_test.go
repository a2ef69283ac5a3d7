package cli_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// TestIdentityScripts runs testdata/identities/*.txtar. Besides install and exits, a
// script has:
//
//	tenant             as in TestScripts, and sets KEYS to its folder of keys
//	sshagent FILE...   serve these private keys on a socket of its own
//	enrol FILE VAR     add a passkey by the link in FILE, and set VAR to its code
//	admit MISSION      leave an action of the class "work" admitted
//	invoke MISSION     leave such an action in flight
func TestIdentityScripts(t *testing.T) {
	shared := &sharedCluster{Cluster: testcluster.Start(t, testcluster.Options{})}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/identities",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[scriptKey{}] = &script{t: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"tenant": command(0, func(ts *testscript.TestScript, args []string) {
				shared.newTenant(ts, args)
				ts.Setenv("KEYS", filepath.Join(filepath.Dir(ts.Getenv("CAIN_PROFILE")), "keys"))
			}),
			"install":  command(1, install),
			"exits":    command(2, exits),
			"enrol":    command(2, enrolPasskey),
			"sshagent": command(1, serveSSHAgent),
			"admit":    command(1, leaveOpen(api.OpAdmit)),
			"invoke":   command(1, leaveOpen(api.OpInvoke)),
		},
	})
}

func serveSSHAgent(ts *testscript.TestScript, files []string) {
	keyring := agent.NewKeyring()
	for _, file := range files {
		ts.Check(keyring.Add(agent.AddedKey{PrivateKey: must(ssh.ParseRawPrivateKey([]byte(ts.ReadFile(file))))(ts)}))
	}
	dir := must(os.MkdirTemp("", "agent"))(ts) // short, as a socket's path must be
	listener := must(net.Listen("unix", filepath.Join(dir, "s")))(ts)
	ts.Defer(func() {
		ts.Check(listener.Close())
		ts.Check(os.RemoveAll(dir))
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(keyring, conn) // ends when the client disconnects
			_ = conn.Close()
		}
	}()
	ts.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
}

func leaveOpen(op api.Op) func(*testscript.TestScript, []string) {
	return func(ts *testscript.TestScript, args []string) {
		profile := must(client.LoadProfile(ts.Getenv("CAIN_PROFILE")))(ts)
		c := must(client.New(profile.Config(must(profile.Signer("agent", nil))(ts))))(ts)
		defer c.Close()
		action := api.AdmitArgs{MissionID: args[0], Action: api.Action{Class: "work", Resource: "job:one"}}
		must(c.Do(context.Background(), op, action))(ts)
	}
}
