package realpath

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold gives one spelling to the names that macOS takes for the same: those that differ
// in letter case, or in how their accents are composed.
func Fold(name string) string {
	if isASCII(name) {
		return strings.ToLower(name)
	}
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(name)))
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// A disk is what Resolve asks of the system. Tests supply one that ignores case.
type disk struct {
	readlink func(string) (string, error)
	lstat    func(string) (fs.FileInfo, error)
	readDir  func(string) ([]fs.DirEntry, error)

	mu       sync.Mutex
	listings map[string]listing
}

var system = &disk{readlink: os.Readlink, lstat: os.Lstat, readDir: os.ReadDir}

// A listing is a folder's names by their folded form. It is kept because one
// command line can name thousands of files below the same folders.
type listing struct {
	modified time.Time
	names    map[string][]string
}

const maxListings = 64

// storedName returns the spelling under which dir holds a name that exists in it.
// It lists dir only if another spelling exists too.
func (d *disk) storedName(dir, name string) string {
	others := []string{strings.Map(swapCase, name)}
	if !isASCII(name) {
		others = append(others, norm.NFC.String(name), norm.NFD.String(name), Fold(name))
	}
	exists := func(other string) bool {
		if other == name {
			return false
		}
		_, err := d.lstat(dir + "/" + other)
		return err == nil
	}
	if !slices.ContainsFunc(others, exists) {
		return name
	}
	// Where case counts, these are different files, and name is among them.
	if stored := d.spellings(dir, Fold(name)); len(stored) > 0 && !slices.Contains(stored, name) {
		return stored[0]
	}
	return name
}

// swapCase changes ASCII letters only, since file systems differ on the others.
func swapCase(r rune) rune {
	if r < utf8.RuneSelf && unicode.IsLetter(r) {
		return r ^ ('a' - 'A')
	}
	return r
}

// spellings returns the names in dir that fold to folded, or none if dir cannot be listed.
func (d *disk) spellings(dir, folded string) []string {
	info, err := d.lstat(dir)
	if err != nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.listings[dir]; known.modified.Equal(info.ModTime()) && known.names[folded] != nil {
		return known.names[folded]
	}
	entries, _ := d.readDir(dir)
	names := map[string][]string{}
	for _, entry := range entries {
		key := Fold(entry.Name())
		names[key] = append(names[key], entry.Name())
	}
	if d.listings == nil || len(d.listings) == maxListings {
		d.listings = map[string]listing{}
	}
	// A second change within the same tick of the folder's clock would go unnoticed.
	if time.Since(info.ModTime()) > 2*time.Second {
		d.listings[dir] = listing{info.ModTime(), names}
	}
	return names[folded]
}
