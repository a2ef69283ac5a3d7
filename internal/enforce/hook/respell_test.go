package hook

import (
	"strings"
	"testing"
)

func TestLinesTakeTheDisksSpelling(t *testing.T) {
	t.Setenv("HOME", "/Users/Ada")
	disk := strings.NewReplacer("/users/ada/my app", "/Users/Ada/My App", "/users/ada/repo/out", "/etc", "/users/ada/repo", "/Users/Ada/Repo",
		"/Users/Ada/repo", "/Users/Ada/Repo", "/a;b", "/a\u037eb")
	resolve := func(path string) (string, error) {
		if strings.HasPrefix(path, "/mnt/") { // another file system
			return path, nil
		}
		return disk.Replace(path), nil
	}
	for line, want := range map[string]string{
		"cd /users/ada/repo && touch a":                 "cd /Users/Ada/Repo && touch a",
		"cp /users/ada/repo /users/ada/repo/New >~/log": "cp /Users/Ada/Repo /Users/Ada/Repo/New >~/log",
		`rm ~/repo/*.o "$HOME/repo/b"`:                  `rm ~/Repo/*.o "$HOME/Repo/b"`,
		"touch '/users/ada/my app/a'":                   "touch '/Users/Ada/My App/a'",
		"touch /users/ada/repo/a /mnt/users/ada/repo":   "touch /Users/Ada/Repo/a /mnt/users/ada/repo",
		"touch /users/ada/repo/out/x":                   "touch /users/ada/repo/out/x", // a link is not a spelling
		"cat '/a;b'; cat /a;b":                          "cat '/a;b'; cat /a;b",
	} {
		if got := respell("/Users/Ada/Repo", line, resolve); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}
