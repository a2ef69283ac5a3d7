package main

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestMeasuresEveryRecordThatItGenerated(t *testing.T) {
	dir, sizes := t.TempDir(), []int64{50, 200}
	generate(dir, sizes)
	for _, size := range sizes {
		var out strings.Builder
		measure(&out, filepath.Join(dir, strconv.FormatInt(size, 10)))
		lines := regexp.MustCompile(`(?m)^export(?: and verify)? +(\d+) records`).FindAllStringSubmatch(out.String(), -1)
		if len(lines) != 2 {
			t.Fatalf("want a line for the export and one for its verification, got:\n%s", &out)
		}
		for _, line := range lines {
			if records, _ := strconv.ParseInt(line[1], 10, 64); records < size {
				t.Errorf("%q, of a journal of %d", line[0], size)
			}
		}
	}
}
