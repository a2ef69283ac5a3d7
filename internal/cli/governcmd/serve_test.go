package governcmd

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/identitycmd"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func runCainctl(ctx context.Context, output io.Writer, args string) int {
	a := &app.App{Stdin: strings.NewReader(""), Stdout: output, Stderr: output}
	root := &cobra.Command{Use: "cainctl"}
	root.AddCommand(Approvals(a), identitycmd.Identity(a))
	return a.Run(ctx, root, strings.Fields(args))
}

// startPage runs the command until the test ends, and returns the origin and the address that it announces.
func startPage(t *testing.T, flags string) (origin, address string) {
	t.Helper()
	reader, writer := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer writer.Close()
		exited <- runCainctl(t.Context(), writer, "approvals serve --listen 127.0.0.1:0 "+flags)
	}()
	line, _ := bufio.NewReader(reader).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, reader) }()
	t.Cleanup(func() {
		if code := <-exited; code != 0 {
			t.Errorf("%s: exit %d", flags, code)
		}
	})
	match := regexp.MustCompile(`at (\S+), listening on (\S+)`).FindStringSubmatch(line)
	if match == nil {
		t.Fatalf("%s: %q", flags, line)
	}
	return match[1], match[2]
}

func wantOrigin(t *testing.T, browser *http.Client, base, origin string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, base+"/api/site", nil)
	response, err := browser.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `"origin":"`+origin+`","tenant":"dev"`) {
		t.Errorf("%s says %s, want the origin %s", base, body, origin)
	}
}

func TestServe(t *testing.T) {
	t.Setenv("CAIN_CREDENTIAL", "")
	t.Setenv("CAIN_PROFILE", testcluster.Start(t, testcluster.Options{Nodes: 1}).ProfilePath)
	for flags, want := range map[string]string{
		"":                             "cainctl identity add approvals-page --role approval-page",
		"--as alice":                   "does not have the role approval-page",
		"--mission refunds":            "takes no --mission",
		"--url https://127.0.0.1:7490": "do not work at an IP address",
		"--url http://example.com":     "only at localhost",
		"--url https://example.com/x":  "with no path",
		"--listen :7490":               "only over HTTPS",
		"--listen 7490":                "not HOST:PORT",
		"--tls-cert c":                 "must be given together",
		"--url http://localhost --tls-cert c --tls-key k": "must begin with https://",
	} {
		var output strings.Builder
		if code := runCainctl(t.Context(), &output, "approvals serve "+flags); code != 2 || !strings.Contains(output.String(), want) {
			t.Errorf("%s: exit %d with %q, want %q", flags, code, &output, want)
		}
	}
	var output strings.Builder
	if runCainctl(t.Context(), &output, "identity add approvals-page --role approval-page") != 0 {
		t.Fatal(&output)
	}

	origin, address := startPage(t, "")
	if origin != "http://"+strings.Replace(address, "127.0.0.1", "localhost", 1) {
		t.Errorf("at %s the origin is %s", address, origin)
	}
	wantOrigin(t, http.DefaultClient, origin, origin)

	sample := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer sample.Close()
	certificate, file := sample.TLS.Certificates[0], filepath.Join(t.TempDir(), "both.pem")
	key, _ := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err := os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600); err != nil {
		t.Fatal(err)
	}
	_, address = startPage(t, "--url HTTPS://Example.com:443/ --tls-cert "+file+" --tls-key "+file)
	wantOrigin(t, sample.Client(), "https://"+address, "https://example.com")
}
