package transport

import (
	_ "embed"
	"net/http"
)

//go:embed openapi.yaml
var description []byte

func serveDescription(w http.ResponseWriter, _ *http.Request) {
	setHeader(w, "application/yaml")
	_, _ = w.Write(description) // a disconnected client retries
}
