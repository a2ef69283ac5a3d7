package layout

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Files are for Linux or for all other systems, so macOS takes in each one that a build on Linux leaves out.
func TestProgramsTypeCheckForMacOS(t *testing.T) {
	programs, err := packages.Load(&packages.Config{
		Mode: packages.LoadAllSyntax,
		Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS=darwin", "GOARCH=arm64"),
	}, module+"cmd/...")
	if err != nil || len(programs) == 0 {
		t.Fatalf("found %d programs: %v", len(programs), err)
	}
	packages.Visit(programs, nil, func(p *packages.Package) {
		for _, err := range p.Errors {
			t.Error(err)
		}
	})
}
