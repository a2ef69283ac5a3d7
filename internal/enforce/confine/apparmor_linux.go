package confine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"
)

// allowCommand names this program by its path, since sudo has a PATH of its own.
func allowCommand() string {
	program, err := os.Executable()
	if err != nil {
		program = "cainctl"
	}
	if strings.ContainsFunc(program, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}) {
		program = "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	}
	return "`sudo " + program + " run --allow-namespaces`"
}

// AllowNamespaces installs and loads an AppArmor profile that lets the program at this
// executable's path make user namespaces, and restricts nothing. It returns the profile's path.
func AllowNamespaces(ctx context.Context) (profile string, err error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	parser, err := exec.LookPath("apparmor_parser")
	if err != nil {
		parser, err = exec.LookPath("/sbin/apparmor_parser")
	}
	if err != nil {
		return "", errors.New("this system has no apparmor_parser, so AppArmor is not what restricts namespaces here")
	}
	if os.Geteuid() != 0 {
		return "", errors.New("only root can load an AppArmor profile: run " + allowCommand())
	}
	return installProfile(ctx, parser, "/etc/apparmor.d", program)
}

// installProfile loads the profile before it writes it, so that one which AppArmor rejects cannot fail the next boot's load.
func installProfile(ctx context.Context, parser, dir, program string) (string, error) {
	name, text, err := appArmorProfile(program)
	if err != nil {
		return "", err
	}
	load := exec.CommandContext(ctx, parser, "--replace", "--skip-cache")
	load.Stdin = strings.NewReader(text)
	if output, err := load.CombinedOutput(); err != nil {
		return "", fmt.Errorf("load the AppArmor profile: %w: %s", err, bytes.TrimSpace(output))
	}
	file := filepath.Join(dir, name)
	return file, os.WriteFile(file, []byte(text), 0o644)
}

// appArmorProfile names the profile after the path, so that each installed copy can have one.
func appArmorProfile(program string) (name, text string, err error) {
	// These would make the path a pattern, which could match other programs, or end it early.
	if strings.ContainsAny(program, `*?[]{}^"\`) || strings.ContainsFunc(program, unicode.IsControl) {
		return "", "", fmt.Errorf("AppArmor would read %q as a pattern: move the program to a plainer path, such as /usr/local/bin", program)
	}
	digest := sha256.Sum256([]byte(program))
	name = fmt.Sprintf("cainctl-%x", digest[:6])
	return name, fmt.Sprintf(`# Written by cainctl run --allow-namespaces. To undo it, give this file to apparmor_parser --remove, and delete it.
abi <abi/4.0>,

profile %s "%s" flags=(unconfined) {
  userns,
}
`, name, program), nil
}
