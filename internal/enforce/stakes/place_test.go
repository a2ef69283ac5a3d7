package stakes

import "testing"

func TestUnsetTmpDirIsAssumedOnlyWhereTheRootHasNoSuchFile(t *testing.T) {
	t.Setenv("TMPDIR", "")
	place := At(t.TempDir())
	for line, want := range map[string]string{
		`npm test >"$TMPDIR/test.log"`: "/tmp", `rm -rf $TMPDIR/*`: "", `rm -rf $TMPDIR/`: "", `rm -rf "$TMPDIR/etc"`: "", `rm -rf $TMPDIR/a/../etc`: "",
	} {
		if got := place.ForLine(line).Paths.TmpDir; got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
