package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
)

const (
	codexMark           = " # set by cainctl run"
	maxCodexConfigBytes = 1 << 20
)

// pointCodex puts the gateway's address in the settings of the private home, since Codex reads it from no variable.
// The file is changed in place, because a run may have it mounted.
func pointCodex(home, baseURL string) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(".codex", 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(".codex/config.toml", os.O_RDWR|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxCodexConfigBytes {
		return errors.New("its config.toml is not a small file")
	}
	old, err := io.ReadAll(io.LimitReader(file, maxCodexConfigBytes))
	if err != nil {
		return err
	}
	text := fmt.Sprintf("openai_base_url = %q%s\n", baseURL, codexMark)
	for line := range strings.Lines(strings.TrimPrefix(string(old), "\uFEFF")) {
		if !strings.HasSuffix(strings.TrimSpace(line), codexMark) {
			text += line
		}
	}
	if text == string(old) {
		return nil
	}
	if toml.Unmarshal([]byte(text), new(map[string]any)) != nil {
		return errors.New("its config.toml has an openai_base_url of its own, or is not valid")
	}
	if _, err := file.WriteAt([]byte(text), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(text)))
}
