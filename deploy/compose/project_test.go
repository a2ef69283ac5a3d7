package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDestroyRefusesAFolderThatIsNotTheProjects(t *testing.T) {
	for name, content := range map[string]string{"notes.txt": "mine", topologyFile: `{"project":"other","nodes":3,"first_port":7411}`} {
		p := project{command: []string{"true"}, name: "cain", dir: t.TempDir()}
		path := filepath.Join(p.dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if p.destroy() == nil {
			t.Errorf("a folder with %s was not refused", name)
		}
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}
