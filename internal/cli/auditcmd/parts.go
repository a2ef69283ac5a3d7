package auditcmd

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/archive"
	"github.com/cain42/cain/verify"
)

// openFiles opens exports, parts and files of an archive, compressed or not.
func openFiles(a *app.App, paths []string) (files []verify.File, closeAll func(), err error) {
	var opened []*os.File
	closeOpened := func() {
		for _, file := range opened {
			file.Close()
		}
	}
	for i, path := range paths {
		in := a.Stdin
		if path != stdio {
			var file *os.File
			if file, err = os.Open(path); err == nil {
				opened, in = append(opened, file), file
			}
		} else if slices.Contains(paths[:i], stdio) {
			err = fmt.Errorf("%s can be only one of the files", stdio)
		}
		if err == nil {
			in, err = uncompressed(in, path)
		}
		if err != nil {
			closeOpened()
			return nil, nil, app.Usagef("%w", err)
		}
		files = append(files, verify.File{Name: path, Reader: withoutBOM(in)})
	}
	return files, closeOpened, nil
}

func uncompressed(in io.Reader, path string) (io.Reader, error) {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a folder; name one tenant's files of an archive, as in DIR/*/TENANT%s", path, archive.Suffix)
		}
	}
	buffered := bufio.NewReader(in)
	if start, _ := buffered.Peek(2); !bytes.Equal(start, []byte{0x1f, 0x8b}) { // a later read repeats any error
		return buffered, nil
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return unzipped, nil
}

// isPart reports whether a file starts as a part does, and returns all of it.
func isPart(r io.Reader) (bool, io.Reader) {
	var seen bytes.Buffer
	var header struct{ Format string }
	_ = json.NewDecoder(io.TeeReader(io.LimitReader(r, maxSmallBytes), &seen)).Decode(&header) // the verifier says what is wrong
	return header.Format == api.PartFormat, io.MultiReader(&seen, r)
}

// A fileEnd is the last record of an export or a part.
type fileEnd struct {
	Tenant string `json:"tenant"`
	Seq    int64  `json:"tenant_seq"`
	index  int64
}

// endOf finds the last record of a file. It verifies nothing.
func endOf(a *app.App, path string) (end fileEnd, err error) {
	files, closeAll, err := openFiles(a, []string{path})
	if err != nil {
		return end, err
	}
	defer closeAll()
	var record string
	for decoder := json.NewDecoder(files[0].Reader); err == nil; {
		var line struct {
			Index  int64
			Record string
		}
		if err = decoder.Decode(&line); line.Record != "" {
			end.index, record = line.Index, line.Record
		}
	}
	if err != io.EOF || json.Unmarshal([]byte(record), &end) != nil || end.Seq < 1 { //nolint:errorlint // Decode returns io.EOF itself
		return end, app.Usagef("%s is not a complete export or file of an archive", path).WithHint("'cainctl verify' says what is wrong with it")
	}
	return end, nil
}
