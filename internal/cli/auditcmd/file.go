package auditcmd

import (
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cain42/cain/internal/cli/app"
)

// stdio is the file name of standard input or output.
const stdio = "-"

// maxSmallBytes bounds a file that is read whole: anything but an export.
const maxSmallBytes = 16 << 20

// save atomically replaces path with the output of write, readable only by its owner.
func save(a *app.App, path string, write func(io.Writer) error) error {
	switch path {
	case "":
		return app.Usagef("no file is named").WithHint("pass --out FILE, or --out - for standard output")
	case stdio:
		return write(a.Stdout)
	}
	// The rename would replace a device, a pipe or a link rather than write to it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return app.Usagef("%s is not a regular file", path).WithHint("name a file, or - for standard output")
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return app.Usagef("cannot write %s: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }() // it only has work to do after an error, and that error is the one to return
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func saveJSON(a *app.App, path string, value any) error {
	return save(a, path, func(w io.Writer) error { return (&app.App{Stdout: w}).JSONLine(value) })
}

// withoutBOM reads r as UTF-8, whichever byte order mark a shell or an editor gave it.
func withoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func readSmall(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, app.Usagef("%w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(withoutBOM(file), maxSmallBytes+1))
	switch {
	case err != nil:
		return nil, app.Usagef("%w", err)
	case len(text) > maxSmallBytes:
		return nil, app.Usagef("%s is larger than 16 MiB", path)
	}
	return text, nil
}
