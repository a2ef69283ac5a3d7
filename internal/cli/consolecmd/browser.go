package consolecmd

import (
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// openBrowser opens the link through a redirect file in the private folder dir,
// because other users can read a process's arguments, and the link contains the
// secret.
func openBrowser(dir, link string) error {
	path := filepath.Join(dir, "console.html")
	page := `<!doctype html><title>CAIN</title><meta http-equiv="refresh" content="0;url=` + html.EscapeString(link) + `">`
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	cmd := exec.Command(opener, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Ctrl-C does not close the browser too
	return cmd.Run()
}
