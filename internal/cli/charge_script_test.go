package cli_test

import (
	"context"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// raiseCharge starts an action in a mission, raises its charge to 1 kB and then to 2 kB, and sets $ACTION to its id.
func raiseCharge(ts *testscript.TestScript, args []string) {
	profile := must(client.LoadProfile(ts.Getenv("CAIN_PROFILE")))(ts)
	c := must(client.New(profile.Config(must(profile.Signer("agent", nil))(ts))))(ts)
	defer c.Close()
	ctx, action := context.Background(), api.AdmitArgs{MissionID: args[0], Action: api.Action{Class: "http", Resource: "net:example.org"}}
	id := must(c.Invoke(ctx, api.InvokeArgs{AdmitArgs: action}, nil))(ts).Result.AuthorizationID
	for _, total := range []int64{1000, 2000} {
		must(c.Charge(ctx, api.ChargeArgs{MissionID: args[0], AuthorizationID: id, Cost: contract.Cost{"bytes_egress": total}}))(ts)
		must(c.Extend(ctx, api.ExtendArgs{MissionID: args[0], AuthorizationID: id}))(ts)
	}
	ts.Setenv("ACTION", id)
}
