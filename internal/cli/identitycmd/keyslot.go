package identitycmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/signing/keys"
)

// A keySlot is an identity's key files during a rotation: NAME, NAME+next and
// NAME+retired-ID, each a private file, a .pub file or both. No identity's
// name has a "+", so these cannot clash with another identity's files.
type keySlot struct {
	path string
	dir  *os.File
}

var keySuffixes = []string{"", ".pub"}

func lockKeySlot(path string) (*keySlot, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, app.Usagef("cannot open the folder of keys: %w", err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir.Name(), err), dir.Close())
	}
	return &keySlot{path, dir}, nil
}

func (s *keySlot) unlock()      { _ = s.dir.Close() } // it was only read
func (s *keySlot) next() string { return s.path + "+next" }

func (s *keySlot) hasNext() bool { return exists(s.next()) || exists(s.next()+".pub") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// loadNext also finds a key whose private file promote had moved before a crash.
func (s *keySlot) loadNext(passphrase func() ([]byte, error)) (contract.Signer, error) {
	next, err := keys.ParsePublic(s.next())
	if err != nil {
		return nil, err
	}
	if current, err := keys.ParsePublic(s.path); err == nil && current == next {
		return keys.Load(s.path, passphrase)
	}
	return keys.Load(s.next(), passphrase)
}

// savePublicAsNext saves the public key of an ssh-agent key as NAME+next.pub, and returns its signer.
func (s *keySlot) savePublicAsNext(key contract.Key) (contract.Signer, error) {
	public, err := ssh.NewPublicKey(key.Bytes())
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(s.next()+".pub", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = f.Write(ssh.MarshalAuthorizedKey(public))
	var signer contract.Signer
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		signer, err = keys.Load(s.next(), nil)
	}
	if err != nil {
		return nil, errors.Join(err, s.discardNext())
	}
	return signer, nil
}

// discardNext is only for a key that the cluster was never asked to register.
func (s *keySlot) discardNext() error {
	return errors.Join(os.RemoveAll(s.next()), os.RemoveAll(s.next()+".pub"))
}

// promote puts the next key in place, and returns where the old files went.
// It only renames, and can be repeated from any point.
func (s *keySlot) promote(next contract.Key) ([]string, error) {
	retired := []string{}
	for _, suffix := range keySuffixes {
		if !exists(s.path + suffix) {
			continue
		}
		old, err := keys.ParsePublic(s.path + suffix)
		if err != nil {
			return nil, err
		}
		if old == next {
			continue
		}
		kept := fmt.Sprintf("%s+retired-%x%s", s.path, []byte(old.Bytes()[:8]), suffix)
		if err := os.Rename(s.path+suffix, kept); err != nil {
			return nil, err
		}
		retired = append(retired, kept)
	}
	for _, suffix := range keySuffixes {
		if err := os.Rename(s.next()+suffix, s.path+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return retired, s.dir.Sync()
}
