package stakes

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/realpath"
)

const maxPatchBytes = 16 << 20

// unpacked is what the patches and archives that have been read so far write.
type unpacked struct {
	calls []int
	files []string
}

// openInput opens a file that a call reads, if nothing in the line changes it first.
func (m *measurement) openInput(index int, dir, name string) (*os.File, error) {
	path, err := realpath.Resolve(joinName(dir, name))
	if err != nil || name == "-" || strings.ContainsAny(dir+name, argv.Unknown+argv.Wildcard) {
		return nil, errUnmeasured
	}
	first := slices.IndexFunc(m.Changes, func(c assess.Change) bool { return c.Call == index })
	earlier := slices.DeleteFunc(slices.Clone(m.Changes[:max(first, 0)]), func(c assess.Change) bool { return slices.Contains(m.unpacked.calls, c.Call) })
	// Opening a pipe or a device could block, or take its input.
	info, err := os.Stat(path)
	if err != nil || !m.view.reads(path) || !info.Mode().IsRegular() || realpath.Within(path, "/dev") || realpath.Within(path, "/proc") || strings.HasPrefix(name, "/dev/") ||
		overlaps(earlier, path) || slices.Contains(m.unpacked.files, path) {
		return nil, errUnmeasured
	}
	return os.Open(path)
}

// redirectedInput returns a call's only redirection of standard input, or nil.
func (m *measurement) redirectedInput(call argv.Call) *syntax.Redirect {
	if m.file == nil {
		return nil
	}
	var inputs []*syntax.Redirect
	syntax.Walk(m.file, func(node syntax.Node) bool {
		if s, ok := node.(*syntax.Stmt); ok && int(s.Pos().Offset()) == call.Start {
			if cmd, ok := s.Cmd.(*syntax.CallExpr); ok && len(cmd.Args) > 0 && cmd.Args[0].Lit() == call.Program {
				inputs = slices.DeleteFunc(slices.Clone(s.Redirs), func(r *syntax.Redirect) bool {
					return !strings.HasPrefix(r.Op.String(), "<") && (r.N == nil || r.N.Value != "0")
				})
			}
		}
		return true
	})
	if len(inputs) != 1 || inputs[0].N != nil {
		return nil
	}
	return inputs[0]
}

// patches returns the text of the named patches, or else of standard input.
func (m *measurement) patches(c gitCall, names []string) (texts []string, err error) {
	if call := m.Calls[c.index]; len(names) == 0 || slices.Equal(names, []string{"-"}) {
		switch r := m.redirectedInput(call); {
		case r != nil && r.Op == syntax.Hdoc && !strings.ContainsAny(call.Stdin, argv.Unknown+argv.Wildcard):
			return []string{call.Stdin}, nil
		case r != nil && r.Op == syntax.RdrIn && len(call.Dirs) == 1 && !strings.ContainsAny(r.Word.Lit(), `~*?[{\`):
			names, c.dir = []string{r.Word.Lit()}, call.Dirs[0]
		default:
			return nil, errUnmeasured
		}
	}
	isFirst := !m.Background && !slices.ContainsFunc(m.Calls[:c.index], func(call argv.Call) bool { return call.Program != "cd" }) &&
		!slices.ContainsFunc(m.Changes, func(change assess.Change) bool { return change.Call < 0 })
	for _, name := range names {
		if _, err := os.Lstat(joinName(c.dir, name)); isFirst && os.IsNotExist(err) && name != "-" && !strings.ContainsAny(name, argv.Unknown+argv.Wildcard) &&
			!strings.Contains(name, "/dev/") && !strings.Contains(name, "/proc/") {
			return nil, nil // git stops, and changes nothing
		}
		file, err := m.openInput(c.index, c.dir, name)
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(io.LimitReader(file, maxPatchBytes+1))
		if cmp.Or(err, file.Close()) != nil || len(text) > maxPatchBytes {
			return nil, errUnmeasured
		}
		texts = append(texts, string(text))
	}
	return texts, nil
}

// apply asks git which files a patch changes.
func (m *measurement) apply(c gitCall) error {
	a, err := parseArguments(c.args, "--check,--stat,--numstat,--summary --apply --index,--cached,-3,--3way,-N,--intent-to-add -p= --directory= --recount "+
		"-R,--reverse,-v,--verbose,-q,--quiet,--reject,--unidiff-zero,--ignore-whitespace,--ignore-space-change,--allow-empty -C,--whitespace,--include,--exclude=")
	if err != nil || a.has("--check") && !a.has("--apply") {
		return err
	}
	texts, err := m.patches(c, a.operands)
	strip, stripErr := strconv.Atoi(cmp.Or(a.value("-p"), "1"))
	if err != nil || stripErr != nil || strings.Contains(a.value("--directory"), argv.Wildcard) {
		return errUnmeasured
	}
	args := []string{"apply", "--numstat", "-z", "--whitespace=nowarn", "--directory=" + a.value("--directory")}
	if a.has("-p") { // without it, git guesses for a patch that it did not make
		args = append(args, "-p"+strconv.Itoa(strip))
	}
	if a.has("--recount") {
		args = append(args, "--recount")
	}
	var files []string
	for _, text := range texts {
		// Git lists a renamed file by its new name, and so by its old one in reverse.
		for _, direction := range []string{"--no-reverse", "--reverse"} {
			out, err := m.repo.run(c.dir, text, slices.Concat(args, []string{direction})...)
			if err != nil {
				return err
			}
			for record := range strings.SplitSeq(out, "\x00") {
				if fields := strings.SplitN(record, "\t", 3); len(fields) == 3 {
					files = append(files, filepath.Join(m.repo.root, fields[2]))
				}
			}
		}
	}
	m.indexChanged = m.indexChanged || a.has("--index")
	m.notePaths(files)
	m.unpacked = unpacked{append(m.unpacked.calls, c.index), append(m.unpacked.files, files...)}
	return m.overwrite(files)
}

// A member is an entry of an archive.
type member struct {
	name string
	link bool
}

// unpack adds the files that tar or unzip replaces in a folder. It fails if it cannot read the archive.
func (m *measurement) unpack(c assess.Change) error {
	if c.Call < 0 || len(m.Calls[c.Call].Dirs) != 1 || strings.Contains(c.Name, argv.Wildcard) {
		return errUnmeasured
	}
	// Time must be left to find out what an archive that is too long could reach.
	ctx, cancel := context.WithTimeout(m.ctx, timeLimit/2)
	defer cancel()
	members, strip, err := m.listArchive(ctx, c.Call)
	if err != nil {
		return err
	}
	var names []string
	links := map[string]bool{}
	for _, member := range members {
		segments := strings.FieldsFunc(member.name, func(r rune) bool { return r == '/' })
		if slices.Contains(segments, "..") || strings.Contains(member.name, `\`) || strip > 0 && strings.HasPrefix(member.name, "/") {
			return errUnmeasured
		}
		if len(segments) > strip {
			name := filepath.Join(segments[strip:]...)
			names, links[strings.ToLower(name)] = append(names, name), links[strings.ToLower(name)] || member.link
		}
	}
	for _, name := range names {
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			if links[strings.ToLower(dir)] {
				return errUnmeasured
			}
		}
		path, err := realpath.ResolveParent(c.Name + "/" + name)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if !m.disposable(path) {
			m.notePath(filepath.Join(c.Name, name))
		}
		m.fail(m.lose(path, nil))
		m.unpacked.files = append(m.unpacked.files, path)
	}
	m.unpacked.calls = append(m.unpacked.calls, c.Call)
	return nil
}

// listArchive returns the members of the archive that a call extracts, and how many segments it strips from their names.
func (m *measurement) listArchive(ctx context.Context, index int) (members []member, strip int, err error) {
	call, name, list := m.Calls[index], "", listTar
	switch call.Program {
	case "tar":
		a, err := parseArguments(dashed(call.Args), "-x,--extract,--get -f,--file= -C,--directory= --strip-components= --exclude= "+
			"-z,--gzip,-j,--bzip2,-v,--verbose,-p,-m,-k,--no-same-owner,--no-same-permissions")
		var stripErr error
		strip, stripErr = strconv.Atoi(cmp.Or(a.value("--strip-components"), "0"))
		if err != nil || stripErr != nil || strip < 0 || len(a.flags["-f"]) != 1 || len(a.flags["-C"]) > 1 || strings.Contains(m.line, "TAR_OPTIONS") {
			return nil, 0, errUnmeasured
		}
		name = a.value("-f")
	case "unzip":
		a, err := parseArguments(call.Args, "-o,-n,-q,-u -d=")
		if err != nil || len(a.operands) == 0 {
			return nil, 0, errUnmeasured
		}
		name, list = a.operands[0], listZip
	default:
		return nil, 0, errUnmeasured
	}
	file, err := m.openInput(index, call.Dirs[0], name)
	if err != nil {
		return nil, 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which ends the reading
	members, err = list(file)
	return members, strip, cmp.Or(err, file.Close())
}

// dashed rewrites tar's old form of flags, "xfC a.tar dir", as "-x -f a.tar -C dir".
func dashed(args []string) (out []string) {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	letters, args := args[0], args[1:]
	for _, letter := range letters {
		if out = append(out, "-"+string(letter)); (letter == 'f' || letter == 'C') && len(args) > 0 {
			out, args = append(out, args[0]), args[1:]
		}
	}
	return append(out, args...)
}

func listTar(file *os.File) (members []member, err error) {
	buffered := bufio.NewReader(file)
	var content io.Reader = buffered
	switch magic, _ := buffered.Peek(3); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		content, err = gzip.NewReader(buffered)
	case string(magic) == "BZh":
		content = bzip2.NewReader(buffered)
	}
	for archive := tar.NewReader(content); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err == nil && header.Typeflag != tar.TypeXGlobalHeader {
			members = append(members, member{header.Name, header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink})
		}
	}
	if errors.Is(err, io.EOF) {
		return members, nil
	}
	return nil, err
}

func listZip(file *os.File) (members []member, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, err
	}
	for _, f := range archive.File {
		members = append(members, member{f.Name, f.Mode()&fs.ModeSymlink != 0})
	}
	return members, nil
}
