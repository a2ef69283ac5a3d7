package keys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/cain42/cain/contract"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantSigns(t *testing.T, signer contract.Signer, key contract.Key) {
	t.Helper()
	if signer.Key() != key || !ed25519.Verify(key.Bytes(), []byte("message"), must(signer.Sign([]byte("message")))) {
		t.Errorf("the signer does not sign as %s", key)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestGeneratedKeyIsPrivateAndNeverOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "alice")
	key := must(Generate(path)).Key()
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("mode = %o", mode)
	}
	if _, err := Generate(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("second Generate: %v", err)
	}
	wantSigns(t, must(Load(path, nil)), key)

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if _, err := Generate(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Generate beside a .pub: %v", err)
	}
	if got := must(ParsePublic(path)); got != key {
		t.Errorf("a refused Generate changed the key to %s", got)
	}
}

func TestEncryptedKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "alice")
	key := must(GenerateEncrypted(path, []byte("right"))).Key()
	typed := func(s string) func() ([]byte, error) { return func() ([]byte, error) { return []byte(s), nil } }
	wantSigns(t, must(Load(path, typed("right"))), key)
	_, err := Load(path, typed("other"))
	wantError(t, err, "wrong passphrase")
	_, err = Load(path, nil)
	wantError(t, err, "needs a passphrase")
	if got := must(ParsePublic(path)); got != key {
		t.Errorf("public half = %s", got)
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "alice")
	key := must(Generate(path)).Key()
	saved := func(text string) string { return write(t, "\uFEFF"+strings.ReplaceAll("\n"+text+"\n", "\n", "\r\n")) }
	private, line := string(must(os.ReadFile(path))), strings.TrimSpace(string(must(os.ReadFile(path+".pub"))))
	wantSigns(t, must(Load(saved(private), nil)), key)
	for _, arg := range []string{string(key), line + " alice@laptop\n", path, path + ".pub", saved("# mine\n" + line), saved(string(key))} {
		if got, err := ParsePublic(arg); got != key {
			t.Errorf("ParsePublic(%q) = %s, %v", arg, got, err)
		}
	}
	for arg, words := range map[string]string{
		private:                   "private key",
		saved(line + "\n" + line): "several",
		"ed25519:" + strings.Repeat("A", 43) + "=": "small order",
		path + "-absent": "no such file",
		write(t, strings.Repeat("x", maxFileBytes+1)): "too large",
	} {
		_, err := ParsePublic(arg)
		wantError(t, err, words)
	}
}

func TestOtherKeyTypesAreNamed(t *testing.T) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	_, err := Load(write(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))), nil)
	wantError(t, err, "ecdsa-sha2-nistp256")
	_, err = ParsePublic(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(&private.PublicKey)))))
	wantError(t, err, "ssh-keygen -t ed25519")
}

func TestPublicKeySignsThroughAgent(t *testing.T) {
	dir := must(os.MkdirTemp("", "agent")) // short, as a socket's path must be
	defer os.RemoveAll(dir)
	listener := must(net.Listen("unix", filepath.Join(dir, "s")))
	defer listener.Close()
	ring := agent.NewKeyring()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(ring, conn)
			conn.Close()
		}
	}()
	path := filepath.Join(dir, "alice")
	key := must(Generate(path)).Key()
	private := must(ssh.ParseRawPrivateKey(must(os.ReadFile(path))))
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}

	t.Setenv("SSH_AUTH_SOCK", "")
	_, err := Load(path, nil)
	wantError(t, err, "SSH_AUTH_SOCK")

	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	signer := must(Load(path, nil))
	_, err = signer.Sign([]byte("message"))
	wantError(t, err, "ssh-add")
	if err := ring.Add(agent.AddedKey{PrivateKey: private}); err != nil {
		t.Fatal(err)
	}
	wantSigns(t, signer, key)
}
