package hookcmd

import (
	"errors"
	"fmt"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/hook"
)

// answer tells the host that waits before a call to run it, if err is nil, or else why not.
func answer(a *app.App, host *hook.Host, err error) error {
	if err == nil {
		if err = host.Allow(a.Stdout); err == nil {
			return nil
		}
	}
	reason := string(denialOf(err))
	fmt.Fprint(a.Stderr, app.SanitizeLines(reason))
	if exit := host.Deny(a.Stdout, reason); exit != 0 {
		return app.ExitStatus(exit)
	}
	return nil
}

// deny is for an event that was not read. Any host may have sent it, so the exit code is the one on which all block.
func deny(a *app.App, host *hook.Host, err error) error {
	_ = answer(a, host, err)
	return app.ExitStatus(hook.ExitDenied)
}

// denialOf returns what the model is told of err, or "" if it is nil.
func denialOf(err error) hook.Denial {
	if denial, ok := errors.AsType[hook.Denial](err); ok || err == nil {
		return denial
	}
	reason := err.Error()
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		reason = fmt.Sprintf("%s (%s)", refusal.Message, refusal.Code)
	}
	text := "CAIN denied this call: " + app.Sanitize(reason) + ".\n"
	if known, ok := errors.AsType[*app.Error](err); ok {
		if known.Exit == app.ExitUsage {
			text += "The hook is set up wrongly, which only the user can fix.\n"
		}
		if known.Hint != "" {
			text += app.Sanitize(known.Hint) + ".\n"
		}
	}
	return hook.Denial(text)
}
