package cli_test

import (
	"context"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

func enrolPasskey(ts *testscript.TestScript, args []string) {
	profile := must(client.LoadProfile(ts.Getenv("CAIN_PROFILE")))(ts)
	c := must(client.New(profile.Config(must(profile.Signer("agent", nil))(ts))))(ts)
	defer c.Close()
	link := strings.TrimSpace(ts.ReadFile(args[0]))
	device := authenticator.New(link, link[:strings.Index(link, "/#")])
	ts.Check(device.Enrol(context.Background(), c, link))
	ts.Setenv(args[1], api.PasskeyID(device.Key()))
}
