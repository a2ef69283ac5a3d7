// Package keys reads and writes Ed25519 keys in OpenSSH's formats, so that a
// key made by ssh-keygen, or held by ssh-agent, can sign for an identity.
package keys

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/sig"
)

const (
	publicSuffix = ".pub"
	maxFileBytes = 64 << 10
)

// Generate writes a new private key to path, readable only by its owner, and
// the public key to path.pub. If either exists, the error is fs.ErrExist.
func Generate(path string) (contract.Signer, error) { return GenerateEncrypted(path, nil) }

// GenerateEncrypted is Generate under a passphrase, unless that is empty.
func GenerateEncrypted(path string, passphrase []byte) (contract.Signer, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	var block *pem.Block
	if len(passphrase) == 0 {
		block, err = ssh.MarshalPrivateKey(private, "")
	} else {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", passphrase)
	}
	if err != nil {
		return nil, err
	}
	sshPublic, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := create(path, pem.EncodeToMemory(block), 0o600); err != nil {
		return nil, err
	}
	if err := create(path+publicSuffix, ssh.MarshalAuthorizedKey(sshPublic), 0o644); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return contract.NewSigner(private), nil
}

// create syncs, because a cluster may come to rely on a key the moment it exists.
func create(path string, data []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Load returns the signer for the private key at path. It calls passphrase,
// which may be nil, only if the key is encrypted. If path contains a public key,
// or only path.pub exists, the signer is the ssh-agent at $SSH_AUTH_SOCK.
func Load(path string, passphrase func() ([]byte, error)) (contract.Signer, error) {
	path, text, err := readKeyOrPublic(path)
	if err != nil {
		return nil, err
	}
	var signer contract.Signer
	if isPrivate(text) {
		signer, err = parsePrivate(text, passphrase)
	} else {
		signer, err = fromAgent(text)
	}
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", path, err)
	}
	return signer, nil
}

func readKeyOrPublic(path string) (string, []byte, error) {
	text, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if public, err := readFile(path + publicSuffix); err == nil {
			return path + publicSuffix, public, nil
		}
	}
	return path, text, err
}

// readFile drops what an editor or a paste may have added around a key.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is too large to be a key", path)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))), nil
}

func isPrivate(text []byte) bool { return bytes.Contains(text, []byte("PRIVATE KEY-----")) }

func parsePrivate(text []byte, passphrase func() ([]byte, error)) (contract.Signer, error) {
	if err := checkCipher(text); err != nil {
		return nil, err
	}
	raw, err := ssh.ParseRawPrivateKey(text)
	if missing, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if missing.PublicKey != nil && missing.PublicKey.Type() != ssh.KeyAlgoED25519 {
			return nil, wrongType(missing.PublicKey.Type())
		}
		raw, err = decrypt(text, passphrase)
	} else if err != nil {
		err = fmt.Errorf("not an Ed25519 private key in OpenSSH's format: %w", err)
	}
	if err != nil {
		return nil, err
	}
	switch private := raw.(type) {
	case *ed25519.PrivateKey:
		// The file has the seed and the public key, and the ssh package does not compare them.
		if !private.Equal(ed25519.PrivateKey(sig.FromSeed(private.Seed()))) {
			return nil, errors.New("it is damaged: its private and public halves do not match")
		}
		return contract.NewSigner(*private), nil
	case ed25519.PrivateKey: // from PKCS #8
		return contract.NewSigner(private), nil
	}
	other, err := ssh.NewSignerFromKey(raw)
	if err != nil {
		return nil, wrongType("unknown")
	}
	return nil, wrongType(other.PublicKey().Type())
}

func decrypt(text []byte, passphrase func() ([]byte, error)) (any, error) {
	if passphrase == nil {
		return nil, errors.New("it needs a passphrase; load it with ssh-add and name its .pub file instead")
	}
	secret, err := passphrase()
	if err != nil {
		return nil, fmt.Errorf("read its passphrase: %w", err)
	}
	raw, err := ssh.ParseRawPrivateKeyWithPassphrase(text, secret)
	if len(secret) == 0 || errors.Is(err, x509.IncorrectPasswordError) {
		return nil, errors.New("wrong passphrase")
	}
	return raw, err
}

func wrongType(algorithm string) error {
	return fmt.Errorf("the key's type is %.80q, and only plain Ed25519 keys can sign; make one with ssh-keygen -t ed25519", algorithm)
}

// ParsePublic returns the key that arg gives: as "ed25519:<base64>", as a line
// of a .pub file, or as the path of a file with either or with a private key.
func ParsePublic(arg string) (contract.Key, error) {
	arg = strings.TrimSpace(arg)
	if isPrivate([]byte(arg)) {
		return "", errors.New("that is a private key; give the public one, from its .pub file")
	}
	if strings.HasPrefix(arg, "ed25519:") || strings.Contains(arg, " AAAA") {
		return parsePublic([]byte(arg))
	}
	path, text, err := readKeyOrPublic(arg)
	if err != nil {
		return "", fmt.Errorf("want ed25519:<base64>, an ssh-ed25519 line or a key file: %w", err)
	}
	parse := parsePublic
	if isPrivate(text) {
		parse = publicHalf
	}
	key, err := parse(text)
	if err != nil {
		return "", fmt.Errorf("key %s: %w", path, err)
	}
	return key, nil
}

// publicHalf needs no passphrase: OpenSSH keeps the public key in the clear.
func publicHalf(text []byte) (contract.Key, error) {
	if h, ok := readHeader(text); ok && h.Cipher != "none" {
		if public, err := ssh.ParsePublicKey(h.Public); err == nil {
			return fromSSH(public)
		}
	}
	signer, err := parsePrivate(text, nil)
	if err != nil {
		return "", err
	}
	return signer.Key(), nil
}

func parsePublic(text []byte) (contract.Key, error) {
	if bytes.HasPrefix(text, []byte("ed25519:")) {
		return usable(contract.Key(text))
	}
	public, _, _, rest, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return "", errors.New("not a key in OpenSSH's format")
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(rest); err == nil {
		return "", errors.New("there are several keys; give exactly one")
	}
	return fromSSH(public)
}

func fromSSH(public ssh.PublicKey) (contract.Key, error) {
	if public.Type() != ssh.KeyAlgoED25519 {
		return "", wrongType(public.Type())
	}
	return usable(contract.KeyOf(public.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey)))
}

func usable(key contract.Key) (contract.Key, error) {
	if !key.Valid() {
		return "", errors.New("not a usable Ed25519 key: want the padded base64 of 32 bytes, not of small order")
	}
	return key, nil
}
