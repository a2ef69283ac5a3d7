package client_test

import (
	"path/filepath"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// The steps are the manual's. The idle clients saw more records than the cluster has after them.
func TestClientsWorkAgainOnceAForkIsCleared(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	want := func(agent *client.Client, code api.Code) {
		t.Helper()
		_, err := agent.Invoke(t.Context(), api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "none", Action: api.Action{Class: "tool", Resource: "tool:x"}}}, nil)
		wantCode(t, err, code)
	}
	const admitting = api.CodeMissionNotFound
	config := c.Profile.Config(c.Signer("agent"))
	config.StateFile = filepath.Join(t.TempDir(), "client-state.json")
	fork := c.PrepareFork()
	first, early, idle, saving := c.Client("agent"), c.Client("agent"), c.Client("agent"), must(client.New(config))
	want(early, admitting)
	for range 30 {
		want(first, admitting)
	}
	want(idle, admitting)
	want(saving, admitting)
	saving.Close()
	fork()

	want(c.Client("agent"), admitting)
	want(first, api.CodeForkDetected)
	want(c.Client("agent"), api.CodeForkDetected)
	c.Remove(0)
	admin := c.Client("admin")
	must(admin.ClearFork(t.Context(), api.ForkClearArgs{ID: must(admin.Fork(t.Context())).ID}))
	next := must(client.New(config))
	defer next.Close()
	for _, agent := range []*client.Client{first, early, idle, next} {
		want(agent, admitting)
		want(agent, admitting)
	}
}
