package assess

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/forecast"
)

var testPaths = forecast.Paths{Home: "/home/ada", TmpDir: "/scratch", Root: "/repo"}

func withPaths(line string, paths forecast.Paths) Request {
	return Request{Class: "exec", Resource: "file:/repo/app", Input: &line, Paths: paths}
}

func TestRunnerPathsResolve(t *testing.T) {
	const unresolved = "delete unknown d:?"
	for line, want := range map[string]string{
		`rm ~/a "$HOME/b" ${HOME:?}/c`:                    "delete d:/home/ada/a d:/home/ada/b d:/home/ada/c",
		`cd && rm a`:                                      "delete d:/home/ada/a",
		`nice sh -c 'rm ~/a'`:                             "delete d:/home/ada/a",
		`dd of=~/a`:                                       "write w:/home/ada/a",
		`rm "${TMPDIR:-/tmp}/a" $TMPDIR/b`:                "delete d:/scratch/a d:/scratch/b",
		`rm -r "$(mktemp -d)"`:                            "delete write d:/scratch/tmp.*/**",
		`cd "$(git rev-parse --show-toplevel)" && rm a`:   "delete d:/repo/a",
		`rm '~/a'`:                                        "delete d:/repo/app/~/a",
		`rm ~bob/a`:                                       unresolved,
		`rm ""~/a`:                                        unresolved,
		`rm "${HOME%/*}/a"`:                               unresolved,
		`HOME=/b; rm ~/a`:                                 unresolved,
		`unset HOME; sh -c 'rm "$HOME/a"'`:                unresolved,
		`env HOME=/b sh -c 'rm ~/a'`:                      unresolved,
		`env -i sh -c 'rm "$HOME/a"'`:                     unresolved,
		`env -u TMPDIR sh -c 'rm "$TMPDIR/a"'`:            unresolved,
		`trap 'rm ~/a' EXIT; HOME=/b`:                     unresolved,
		`sudo sh -c 'rm ~/a'`:                             "delete privilege unknown d:?",
		`cd b && rm "$(git rev-parse --show-toplevel)/a"`: unresolved,
		`rm "$(git -C /b rev-parse --show-toplevel)/a"`:   unresolved,
		`rm "$(GIT_X=b git rev-parse --show-toplevel)/a"`: unresolved,
		`. ./b; rm ~/a`:                                   "delete interpreter unknown d:?",
		`curl example.com/$HOME`:                          "network c:example.com/**",
		`$HOME rm a`:                                      "OPAQUE",
	} {
		if got := describe(Assess(withPaths(line, testPaths))); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
	if got := describe(Assess(withPaths(`rm "${TMPDIR:-/tmp}/a"`, forecast.Paths{Home: "/home/ada"}))); got != "delete d:/tmp/a" {
		t.Errorf("TMPDIR unset: %s", got)
	}
	if got := describe(Assess(withPaths(`~/bin/ls`, forecast.Paths{Home: "/usr"}))); got != "interpreter unknown" {
		t.Errorf("a home among the system's folders: %s", got)
	}
}

func TestAHomeWithASpace(t *testing.T) {
	const unresolved = "delete unknown d:?"
	for line, want := range map[string]string{
		`rm ~/a "$HOME/b"`:         "delete d:/home/ada king/a d:/home/ada king/b",
		`cd ~/a && rm b`:           "delete d:/home/ada king/a/b",
		`d=$HOME/a; rm "$d"`:       "delete d:/home/ada king/a",
		`sh -c 'rm ~/a'`:           "delete d:/home/ada king/a",
		`rm $HOME/a`:               unresolved,
		`d=~/a; rm $d`:             unresolved,
		`echo ~/a | xargs rm`:      unresolved,
		`sh -c "rm $HOME/.ssh/id"`: "OPAQUE",
	} {
		if got := describe(Assess(withPaths(line, forecast.Paths{Home: "/home/ada king"}))); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
	for _, line := range []string{"cat ~/.ssh/id", "cat $HOME/.ssh/id"} {
		a := Assess(withPaths(line, forecast.Paths{Home: "/home/ada king"}))
		if !slices.ContainsFunc(a.Targets, func(t forecast.Target) bool {
			return t.Tail == "file:/.ssh/id" || t.Floating && t.Pattern == "file:/.ssh/id"
		}) {
			t.Errorf("%s hides the key: %+v", line, a.Targets)
		}
	}
}

func TestAFalseHomeHidesNoPath(t *testing.T) {
	for _, home := range []string{"/home/ada", "/repo", "/repo/app", "/.ssh", "/a/b/c"} {
		for line, tail := range map[string]string{
			"cat ~/.ssh/id":                "file:/.ssh/id",
			"cat ~/x/../.ssh/id":           "file:/.ssh/id",
			"cd ~/.ssh && cat id":          "file:/.ssh/id",
			"cd ~ && cd .. && cat .ssh/id": "file:/.ssh/id",
			"d=$HOME; rm -r $d/.ssh":       "file:/.ssh/**",
			"find ~/.ssh -delete":          "file:/.ssh/**",
			"rm -r ~":                      "file:/**",
		} {
			a := Assess(withPaths(line, forecast.Paths{Home: home}))
			if !slices.ContainsFunc(a.Targets, func(t forecast.Target) bool { return t.Tail == tail }) {
				t.Errorf("HOME=%s %s: no tail %s in %+v", home, line, tail, a.Targets)
			}
		}
	}
	if a := Assess(withPaths("ls ~; rm a", forecast.Paths{Home: "/repo"})); a.Targets[1].Tail != "" {
		t.Errorf("a path that does not depend on HOME: %+v", a.Targets)
	}
}

func TestUnusableRunnerPathsAreIgnored(t *testing.T) {
	const line = `rm ~/a $TMPDIR/b "$(git rev-parse --show-toplevel)/c"; eval "ls $HOME; rm d"`
	want := Assess(withPaths(line, forecast.Paths{}))
	for _, value := range []string{"a", "/", "/a/", "/a/../b", "/a #", "/a*", "/a\n", "/a\x00", "/a\xff", "/dev", "/proc/self", "/" + strings.Repeat("a", 2000)} {
		if got := Assess(withPaths(line, forecast.Paths{Home: value, TmpDir: value, Root: value})); !reflect.DeepEqual(got, want) {
			t.Errorf("%.20q: %+v", value, got)
		}
	}
}

func TestPathsNameTheirPart(t *testing.T) {
	want := []Path{{Glob: "/home/ada/a", Access: forecast.AccessDelete, Tree: true, Start: 4, End: 13}}
	if got := PathsOf(withPaths("ls; rm -r ~/a", testPaths)); !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
}
