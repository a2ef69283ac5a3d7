package hook

import (
	"path"
	"regexp"
	"strings"

	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/util/realpath"
)

// maxRespelt bounds the work for one line. A path past it is judged as it is written.
const maxRespelt = 64

// respell returns a line with the full paths in it spelt as the disk spells them. Where case is
// ignored, the line does the same either way, but a scope holds only that one spelling.
func respell(dir, line string, resolve func(string) (string, error)) string {
	if !strings.Contains(line, "/") {
		return line
	}
	request := stakes.At(dir).Request(line)
	paths := assess.PathsOf(request)
	for _, p := range paths[:min(len(paths), maxRespelt)] {
		real, err := resolve(p.Glob)
		if err != nil {
			continue
		}
		written, stored := differingStart(path.Clean(p.Glob), real)
		// Each of these two is also the composed form of a Greek sign, which means nothing to a shell.
		if written == "" || strings.ContainsAny(written+stored, ";`") {
			continue
		}
		line = replacePath(line, written, stored)
		if home := request.Paths.Home + "/"; strings.HasPrefix(written, home) && strings.HasPrefix(stored, home) {
			for _, short := range []string{"~/", "$HOME/", "${HOME}/"} {
				line = replacePath(line, short+written[len(home):], short+stored[len(home):])
			}
		}
	}
	return line
}

// differingStart returns two paths as far as the last name that they spell differently, before any link.
func differingStart(written, real string) (writtenStart, realStart string) {
	a, b, end := strings.Split(written, "/"), strings.Split(real, "/"), 0
	for i := 0; i < min(len(a), len(b)) && realpath.Fold(a[i]) == realpath.Fold(b[i]); i++ {
		if a[i] != b[i] {
			end = i + 1
		}
	}
	return strings.Join(a[:end], "/"), strings.Join(b[:end], "/")
}

func replacePath(line, from, to string) string {
	word, err := regexp.Compile(`(^|[\s'"=<>(;|&])` + regexp.QuoteMeta(from) + `($|[\s'"/<>);|&])`)
	if err != nil {
		return line
	}
	for range 2 { // two words can share the space between them
		line = word.ReplaceAllString(line, "${1}"+strings.ReplaceAll(to, "$", "$$")+"${2}")
	}
	return line
}
