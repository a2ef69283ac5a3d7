package keys

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKeyUnderAnotherCipherSaysHowToConvertIt(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("ssh-keygen is not installed")
	}
	keygen := func(args ...string) {
		if output, err := exec.Command("ssh-keygen", append(args, "-q", "-a", "1", "-N", "secret")...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	passphrase := func() ([]byte, error) { return []byte("secret"), nil }
	for _, cipher := range []string{"aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com", "aes128-ctr"} {
		path := filepath.Join(t.TempDir(), "key")
		keygen("-t", "ed25519", "-Z", cipher, "-f", path)
		public, err := ParsePublic(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path, passphrase); err == nil || !strings.Contains(err.Error(), "ssh-keygen -p -Z aes256-ctr -f") {
			t.Fatalf("%s: got %v", cipher, err)
		}
		keygen("-p", "-Z", "aes256-ctr", "-f", path, "-P", "secret")
		if signer, err := Load(path, passphrase); err != nil || signer.Key() != public {
			t.Fatalf("%s, once converted: %v", cipher, err)
		}
	}
}
