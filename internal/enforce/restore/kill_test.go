package restore

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var seeds = flag.Int("seeds", 2, "how many seeds TestKilledAnywhere tries; the odd ones kill by time")

// childVariable holds the number of the crash point at which a child kills itself, or 0.
const childVariable = "RESTORE_TEST_KILL_AT"

// child does one operation, given as OPERATION STORE FOLDER ACTION, and exits.
func child() {
	var left atomic.Int64
	n, _ := strconv.ParseInt(os.Getenv(childVariable), 10, 64)
	left.Store(n)
	crashPoint = func() {
		if left.Add(-1) == 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	fmt.Println() // from here on it may be killed
	if err := operate(context.Background(), os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

func operate(ctx context.Context, operation, storeFolder, dir, id string) error {
	switch operation {
	case "begin":
		w, err := Open(storeFolder, dir)
		if err != nil {
			return err
		}
		return begin(ctx, w, id)
	case "finish":
		_, err := Finish(ctx, storeFolder, id)
		return err
	case "expire":
		return store(storeFolder).expire(DefaultLimits, time.Now().Add(time.Hour))
	}
	undos, err := Prepare(ctx, storeFolder, dir, Selection{Action: id})
	if err != nil {
		return err
	}
	err = undos[0].Apply(ctx)
	if slices.ContainsFunc(undos[0].Skipped, func(s Skip) bool { return s.Failed }) {
		err = errors.Join(err, fmt.Errorf("skipped %v", undos[0].Skipped))
	}
	return err
}

// A killer chooses where processes die: at a crash point, or else after some time, wherever they then are.
type killer struct {
	*rand.Rand
	byTime bool
}

// timeStep is about the time from one crash point to the next.
const timeStep = 500 * time.Microsecond

// killed does an operation in a process that dies within so many steps, unless it is done by then.
func (s *scratch) killed(k killer, steps int, operation, id string) bool {
	s.Helper()
	self, err := os.Executable()
	s.check(err)
	point, delay := 1+k.IntN(steps), time.Duration(k.Int64N(int64(steps)*int64(timeStep)))
	if k.byTime {
		point = 0
	}
	cmd := exec.Command(self, operation, s.store, s.dir, id)
	cmd.Env = append(os.Environ(), fmt.Sprint(childVariable, "=", point), "GORACE=atexit_sleep_ms=0")
	output, err := cmd.StdoutPipe()
	s.check(err)
	cmd.Stderr = cmd.Stdout
	s.check(cmd.Start())
	_, err = output.Read(make([]byte, 1))
	s.check(err)
	if k.byTime {
		defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
	}
	out, _ := io.ReadAll(output)
	if err = cmd.Wait(); err != nil && cmd.ProcessState.ExitCode() != -1 {
		s.Fatalf("%s %s: %v\n%s", operation, id, err, out)
	} else if err != nil {
		s.Logf("killed %s %s", operation, id)
	}
	return err != nil
}

// randomScript makes some changes. One that cannot be made just now does nothing.
func randomScript(r *rand.Rand) string {
	path := func() string {
		names := []string{"src", "docs", "deep", "clean", "a", "x.log"}
		return []string{"", "src/", "src/deep/", "docs/", "a/"}[r.IntN(5)] + names[r.IntN(len(names))]
	}
	script := fmt.Sprintf("echo %d > always\nset +e\n", r.Int64())
	for range 2 + r.IntN(6) {
		p, q, n := path(), path(), r.IntN(1000)
		choices := []string{"rm -rf P", "rm -rf P; echo N > P", "echo N >> P", "rm -rf P; mkdir -p P", "rm -rf P; ln -s N P", "mv P Q", "chmod 7" + fmt.Sprint(n%8, n/8%8) + " P",
			"git add -A", "git commit -qam N", "git reset -q --hard", "git clean -qfd src", "git stash -q", "git stash drop -q", "git stash clear",
			"git branch -f b/N", "git branch -D topic", "git checkout -qB topic", "git pack-refs --all", "git gc -q --prune=now"}
		script += strings.NewReplacer("P", p, "Q", q, "N", fmt.Sprint(n)).Replace(choices[r.IntN(len(choices))]) + "\n"
	}
	return script + fmt.Sprintf("echo %d > always", r.Int64())
}

// undoWithKills kills an undo again and again until it gets through. After each kill, every path is as it was or as it is to be.
func (s *scratch) undoWithKills(k killer, id string, want map[string]string) {
	s.Helper()
	from := s.files()
	for reach := 12; s.killed(k, reach, "undo", id); reach += 12 {
		now := s.files()
		for _, path := range slices.Concat(slices.Collect(maps.Keys(from)), slices.Collect(maps.Keys(now))) {
			// Between a file and a folder there is a moment with neither.
			swapped := now[path] == "" && want[path] != "" && (from[path][0] == 'd') != (want[path][0] == 'd')
			// A read-only folder is writable while a file is written in it.
			readOnly := strings.Replace(now[path], "-w", "--", 1)
			if strings.HasPrefix(now[path], "drw") {
				readOnly = "dr-" + now[path][3:]
			}
			opened := strings.HasPrefix(now[path], "d") && (readOnly == from[path] || readOnly == want[path])
			if now[path] != from[path] && now[path] != want[path] && !opened && !swapped && !strings.HasSuffix(path, tempName) {
				s.Fatalf("after a kill, %s is %q; it was %q and is to be %q", path, now[path], from[path], want[path])
			}
		}
	}
	s.expect(want)
	s.expectOutput("find . -name '*.lock' -o -name "+tempName+" ! -path './.git/objects/*'", "")
}

func TestKilledUndoLeavesFoldersReadOnly(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("mkdir kept gone; for n in 1 2 3 4 5 6; do echo $n | tee kept/$n > gone/$n; done; chmod 555 kept gone")
	defer s.sh("chmod 755 kept gone")
	before := s.state()
	id := s.act("chmod 755 kept gone; rm -r gone kept/*; chmod 555 kept")
	s.undoWithKills(killer{Rand: rand.New(rand.NewPCG(1, 0))}, id, before)
}

func TestKilledAnywhere(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s, r := newRepository(t), rand.New(rand.NewPCG(uint64(seed), 0))
			k := killer{r, seed%2 == 1}
			for round := range 4 {
				id, before := fmt.Sprint("action", round), s.state()
				for reach := 30; s.killed(k, reach, "begin", id); reach += 12 {
					s.expect(before)
				}
				script := randomScript(r)
				t.Log(script)
				s.sh(script)
				if r.IntN(4) > 0 && !s.killed(k, 24, "finish", id) {
					s.sh("echo " + id + " >> mine") // the person's own work, which no undo may touch
					before["mine"] = s.files()["mine"]
				}
				s.killed(k, 4, "expire", id)
				after := s.state()
				s.undoWithKills(k, id, before)
				if r.IntN(3) > 0 {
					actions, err := History(t.Context(), s.store, s.dir, Selection{})
					s.check(err)
					s.undoWithKills(k, actions[0].ID, after)
				}
			}
			s.sh("git fsck --no-dangling")
		})
	}
}
