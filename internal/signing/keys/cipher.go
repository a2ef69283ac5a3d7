package keys

import (
	"bytes"
	"encoding/pem"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// A header is the unencrypted start of a private key file, as OpenSSH's PROTOCOL.key describes it.
type header struct {
	Cipher, KDF, KDFOptions string
	Keys                    uint32
	Public                  []byte
	Rest                    []byte `ssh:"rest"`
}

// readHeader reports false for a key in another format.
func readHeader(text []byte) (h header, ok bool) {
	block, _ := pem.Decode(text)
	if block == nil {
		return h, false
	}
	body, ok := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00"))
	ok = ok && ssh.Unmarshal(body, &h) == nil
	return h, ok
}

// checkCipher refuses a key that the ssh package cannot decrypt, before anyone is asked for its passphrase.
func checkCipher(text []byte) error {
	h, ok := readHeader(text)
	if !ok || h.Cipher == "none" || h.Cipher == "aes256-ctr" || h.Cipher == "aes256-cbc" {
		return nil
	}
	return fmt.Errorf("it is encrypted with %.40q, which cannot be read here; convert it with 'ssh-keygen -p -Z aes256-ctr -f FILE', "+
		"or load it with ssh-add and keep only its .pub file", h.Cipher)
}
