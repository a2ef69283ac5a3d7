package exec

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/permit"
)

// newApprovingFixture may change app/, and all else with the approval that alice always gives.
func newApprovingFixture(t *testing.T, abi int, edit func(*contract.Mission)) (f *sandboxFixture, asked *int) {
	f, asked = newSandboxFixture(t, abi, "ROOT/app/**"), new(0)
	view, err := f.Client("alice").Mission(t.Context(), "work")
	check(t, err)
	view.Mission.ApprovalScope = []string{"file:/**", "net:**"}
	if edit != nil {
		edit(&view.Mission)
	}
	version, err := f.Client("authority").NextVersion(t.Context(), view.Mission)
	check(t, err)
	args, err := version.Sign(f.Signer("authority"), f.Signer("planner"), f.Signer("alice"))
	check(t, err)
	_, err = f.Client("authority").InstallMission(t.Context(), args)
	check(t, err)
	f.runner.Wait = testTimeout
	f.runner.OnWait = func(p *permit.Pending) {
		*asked++
		_, err := f.Client("alice").Do(t.Context(), api.OpActionApprove, api.RequestArgs{MissionID: "work", RequestID: p.RequestID})
		check(t, err)
	}
	return f, asked
}

func (f *sandboxFixture) shell(line string) (Result, string, error) {
	return f.exec("sh", "-c", strings.ReplaceAll(line, "ROOT", f.root))
}

func TestAnApprovedCommandReachesWhatItNamesAndNoMore(t *testing.T) {
	f, asked := newApprovingFixture(t, 3, nil)
	f.runner.Hidden = append(f.runner.Hidden, f.root+"/private")
	f.write(t, "app/docs/script", "#!/bin/sh\ncd "+f.root+"\necho x > logs/b.txt; echo x > logs/other; rm logs/b.txt; cat lib/l.txt; echo ran\n")
	for _, c := range []struct{ line, name, want string }{
		{"echo new > ROOT/logs/new", "logs/new", "new\n"},
		{"mkdir -p ROOT/logs/d/e && cp ROOT/lib/l.txt ROOT/logs/d/e/l", "logs/d/e/l", "text\n"},
		{"rm -r ROOT/logs/d", "logs/d", ""},
		{"mv ROOT/logs/new ROOT/logs/moved", "logs/moved", "new\n"},
		{"sed -i s/new/old/ ROOT/logs/moved", "logs/moved", "old\n"},
		{"echo top > ROOT/top", "top", "top\n"}, // beside a hidden folder
		{"echo x > ROOT/private/key", "private/key", "text\n"},
		{"cp ROOT/private/key ROOT/copy", "copy", ""},
		{"./script > ROOT/logs/a.log", "logs/a.log", "ran\n"},
		{"./script > ROOT/logs/out", "logs/out", "ran\n"},
		{"./script || echo failed > ROOT/logs/unneeded", "logs/unneeded", ""},
		{`echo x > "$(cat ../a.txt | sed s,text,ROOT/logs/b.txt,)"`, "logs/b.txt", "text\n"},
	} {
		before := *asked
		_, out, err := f.shell(c.line)
		text, readErr := os.ReadFile(f.root + "/" + c.name)
		if err != nil || *asked != before+1 || string(text) != c.want || os.IsNotExist(readErr) != (c.want == "") {
			t.Errorf("%s: asked %d times, and %s has %q (%v); %v: %s", c.line, *asked-before, c.name, text, readErr, err, out)
		}
	}
	if !missing(f.root + "/logs/other") {
		t.Error("the script wrote beside what was approved")
	}
	f.expect(false, "echo x > logs/out") // the next command is confined as before
}

func TestAnApprovedCommandReachesTheNetwork(t *testing.T) {
	f, _ := newApprovingFixture(t, confine.FullABI, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	self, err := os.ReadFile("/proc/self/exe")
	check(t, err)
	check(t, os.WriteFile(f.root+"/app/docs/script", self, 0o755))
	dial := "./script dial tcp " + listener.Addr().String()
	for line, want := range map[string]api.OutcomeStatus{dial: api.Failed, dial + " || curl http://" + listener.Addr().String(): api.Succeeded} {
		if result, out, err := f.shell(line); err != nil || result.Status != want {
			t.Errorf("%s: %s, %v: %s", line, result.Status, err, out)
		}
	}
}

func TestALinkSkipsNoApproval(t *testing.T) {
	f, asked := newApprovingFixture(t, 0, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "risk:high"}}
	})
	f.write(t, "app/docs/.git/hooks/pre-commit", "")
	check(t, os.Symlink(".git/hooks/pre-commit", f.root+"/app/docs/hook"))
	check(t, os.Symlink("d.txt", f.root+"/app/docs/plain"))
	if result, out, err := f.shell("cat plain && echo x > plain"); err != nil || result.Status != api.Succeeded {
		t.Errorf("a harmless link: %s, %v: %s", result.Status, err, out)
	}
	check(t, os.Symlink(f.root+"/lib/l.txt", f.root+"/app/docs/link"))
	check(t, os.Symlink(f.root+"/lib/l.txt", f.root+"/logs/link"))
	for _, line := range []string{"echo x > link", "echo x > ROOT/logs/link", "echo x > hook"} {
		if _, _, err := f.shell(line); client.CodeOf(err) != api.CodeOutOfScope || *asked != 0 {
			t.Errorf("%s: asked %d times, and got %v", line, *asked, err)
		}
	}
}
