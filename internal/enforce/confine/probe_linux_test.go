package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// probeUnder restricts the scratch namespaces that this process was started in, and probes.
func probeUnder(restriction string) (err error) {
	if ids, _ := os.ReadFile("/proc/self/uid_map"); restriction != "probe" && !strings.HasSuffix(string(ids), " 1\n") {
		return errors.New("not in a scratch namespace")
	}
	switch restriction {
	case "no-namespaces":
		err = os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0)
	case "masked-proc":
		err = unix.Mount("/dev/null", "/proc/uptime", "", unix.MS_BIND, "")
	}
	if err != nil {
		return fmt.Errorf("cannot restrict: %w", err)
	}
	if refusal, ok := errors.AsType[*Unavailable](Probe()); ok {
		return errors.New(refusal.Reason + "; " + refusal.Remedy)
	}
	return nil
}

func TestProbeNamesTheRemedy(t *testing.T) {
	f := newFixture(t)
	check(t, unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)) // or an ordinary user could not map the child
	for restriction, want := range map[string]string{"none": "", "no-namespaces": "sysctl -w user.max_user_namespaces=", "masked-proc": "parts of /proc are masked"} {
		probe := exec.Command(f.Program, "try", restriction)
		probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, Unshareflags: unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}}
		output, err := probe.CombinedOutput()
		if strings.HasPrefix(string(output), "cannot restrict") {
			t.Logf("%s: %s", restriction, output)
		} else if (err == nil) != (want == "") || !strings.Contains(string(output), want) {
			t.Errorf("%s: %v: %s", restriction, err, output)
		}
	}
	// The sandbox's own filter refuses user namespaces as a container's does.
	f.expect("$SELF try probe | grep -q 'cainctl exec\\|seccomp=unconfined\\|allow-namespaces'")
	f.ABI = 0
	if _, err := f.Isolate(); !strings.Contains(fmt.Sprint(err), "no Landlock") {
		t.Errorf("without Landlock: %v", err)
	}
}

func TestDiagnose(t *testing.T) {
	const ubuntu = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	one := &fstest.MapFile{Data: []byte("1\n")}
	for _, c := range []struct {
		step  string
		errno syscall.Errno
		host  fstest.MapFS
		want  string
	}{
		{launch.StepPrepare, unix.EPERM, fstest.MapFS{ubuntu: one}, " run --allow-namespaces"},
		{stepClone, unix.EACCES, fstest.MapFS{ubuntu: one}, " run --allow-namespaces"},
		{stepClone, unix.EPERM, fstest.MapFS{ubuntu: one, ".dockerenv": one}, "seccomp=unconfined"},
		{stepClone, unix.EPERM, fstest.MapFS{"proc/sys/kernel/unprivileged_userns_clone": {Data: []byte("0\n")}}, "unprivileged_userns_clone=1"},
		{stepClone, unix.EINVAL, nil, "5.13"},
	} {
		if got, ok := errors.AsType[*Unavailable](diagnose(&initError{c.step, "failed", c.errno}, c.host)); !ok || !strings.Contains(got.Remedy, c.want) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestInstallProfile(t *testing.T) {
	dir, parser := t.TempDir(), t.TempDir()+"/parser"
	if _, err := installProfile(t.Context(), "/bin/false", dir, "/usr/bin/cainctl"); err == nil || children(dir) != nil {
		t.Errorf("a rejected profile: %v, left %v", err, children(dir))
	}
	check(t, os.WriteFile(parser, []byte("#!/bin/sh\ncat >\"$0.input\"\n"), 0o755))
	for _, program := range []string{"/opt/*/cainctl", "/opt/{a,b}", "/opt/a\" {\n"} {
		if _, err := installProfile(t.Context(), parser, dir, program); err == nil {
			t.Errorf("%q was accepted", program)
		}
	}
	file, err := installProfile(t.Context(), parser, dir, "/opt/my tools/cainctl")
	check(t, err)
	written, _ := os.ReadFile(file)
	loaded, _ := os.ReadFile(parser + ".input")
	if string(written) != string(loaded) || !strings.Contains(string(written), "\"/opt/my tools/cainctl\" flags=(unconfined) {\n  userns,") {
		t.Errorf("wrote %s, loaded %s", written, loaded)
	}
}
