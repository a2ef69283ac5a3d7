package hookcmd

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/cain42/cain/contract"
)

// ownNames lists what the user could be called, the best first: the login, then git's user.
// The login "root" names no person, so it comes last.
func ownNames(ctx context.Context) (names []string) {
	login := os.Getenv("USER")
	if current, err := user.Current(); login == "" && err == nil {
		login = current.Username
	}
	inGit, _ := exec.CommandContext(ctx, "git", "config", "--global", "--includes", "user.name").Output() // it need not be installed, or set
	candidates := []string{login, string(inGit)}
	if login == "root" {
		slices.Reverse(candidates)
	}
	for _, candidate := range candidates {
		if name := identityName(candidate); contract.ValidName(name) && name != "null" {
			names = append(names, name)
		}
	}
	return names
}

// identityName drops accents, and joins the words of a name with hyphens.
func identityName(text string) string {
	text = strings.Map(func(r rune) rune {
		switch r = unicode.ToLower(r); {
		case unicode.Is(unicode.Mn, r):
			return -1
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9', r == '_':
			return r
		}
		return ' '
	}, norm.NFKD.String(text))
	name := strings.Join(strings.Fields(text), "-")
	return strings.Trim(name[:min(len(name), 64)], "-_")
}
