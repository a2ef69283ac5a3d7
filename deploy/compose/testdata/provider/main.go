// Provider serves the mock provider over TLS, in a container of the Compose test.
package main

import (
	"log"
	"net/http"

	"github.com/cain42/cain/internal/enforce/llm/mock"
)

func main() {
	log.Fatal(http.ListenAndServeTLS(":8443", "/var/lib/cain/tls.pem", "/var/lib/cain/tls.key", &mock.Provider{Key: "provider-key"}))
}
