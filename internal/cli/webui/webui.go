// Package webui is what the console and the approvals page share: the colours, the scripts
// that keep text inert and format figures, and the headers that confine a page.
package webui

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
)

//go:embed static
var shared embed.FS

// ContentPolicy allows no inline script, no parsing of text as markup, and no other origin.
const ContentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Confine sets the headers that keep a page to its own files, and out of frames and caches.
func Confine(h http.Header) {
	h.Set("Content-Security-Policy", ContentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// Files serves the folder "static" of own, and the shared files beside them.
func Files(own fs.FS) http.Handler { return http.FileServerFS(overlay{own}) }

type overlay struct{ own fs.FS }

func (o overlay) Open(name string) (fs.File, error) {
	name = path.Join("static", name)
	if file, err := o.own.Open(name); err == nil {
		return file, nil
	}
	return shared.Open(name)
}
