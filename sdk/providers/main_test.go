//go:debug x509usefallbackroots=1
package providers

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/ports"
)

// All tests share one cluster. Each has a mission, a gateway and a provider of its own.
var (
	dir   string // holds the programs, the cluster and the gateways' certificate
	alice *client.Client
)

func TestMain(m *testing.M) {
	if err := runWithCluster(m); err != nil {
		log.Fatal(err)
	}
}

func runWithCluster(m *testing.M) (err error) {
	// The SDKs must read nothing of the user's, such as a real key.
	for _, name := range []string{"OPENAI_ADMIN_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"} {
		os.Unsetenv(name)
	}
	if dir, err = os.MkdirTemp("", "cain-providers-"); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", dir, "./cmd/cainctl", "./cmd/cainnode").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	if err := trustCertificate(); err != nil {
		return err
	}
	port, release, err := ports.Reserve(6)
	if err != nil {
		return err
	}
	defer release()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	node := command(ctx, "cainnode", "dev", "--dir", dir+"/cluster", "--port", strconv.Itoa(port))
	node.Stderr = os.Stderr
	out, err := node.StdoutPipe()
	if err := errors.Join(err, node.Start()); err != nil {
		return err
	}
	defer func() { stop(); _ = node.Wait() }()
	if err := connect(out); err != nil {
		return err
	}
	defer alice.Close()
	m.Run()
	return nil
}

// connect waits until the node's output says that the cluster is ready.
func connect(output io.Reader) error {
	for lines := bufio.NewScanner(output); lines.Text() != "ready"; {
		if !lines.Scan() {
			return errors.New("the cluster did not start")
		}
	}
	profile, err := client.LoadProfile(clusterdir.ProfilePath(dir + "/cluster"))
	if err != nil {
		return err
	}
	signer, err := profile.Signer("alice", nil)
	if err == nil {
		alice, err = client.New(profile.Config(signer))
	}
	return err
}

// trustCertificate writes a certificate for the gateways and makes it this process's
// only root, so that the SDKs need no HTTP client of ours.
func trustCertificate() error {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	return errors.Join(err,
		os.WriteFile(dir+"/cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(dir+"/key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

// command prepares one of CAIN's programs, which is asked to stop when ctx ends.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(dir, program), args...)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "CAIN_PROFILE=" + clusterdir.ProfilePath(dir+"/cluster")}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = waitTimeout
	return cmd
}
