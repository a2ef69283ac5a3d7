package keys

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/cain42/cain/contract"
)

// agentTimeout leaves a person time to confirm the use of a key.
const agentTimeout = time.Minute

// agentSigner connects for each signature, so it has nothing to close and
// outlives a restart of the agent.
type agentSigner struct {
	socket string
	key    contract.Key
}

func fromAgent(publicText []byte) (contract.Signer, error) {
	key, err := parsePublic(publicText)
	if err != nil {
		return nil, err
	}
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, errors.New("only the public key is here, and SSH_AUTH_SOCK names no ssh-agent to sign with it")
	}
	return agentSigner{socket, key}, nil
}

func (s agentSigner) Key() contract.Key { return s.key }

func (s agentSigner) Sign(message []byte) ([]byte, error) {
	public, err := ssh.NewPublicKey(s.key.Bytes())
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("unix", s.socket, agentTimeout)
	if err != nil {
		return nil, fmt.Errorf("reach ssh-agent: %w", err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(agentTimeout)); err != nil {
		return nil, err
	}
	signature, err := agent.NewClient(conn).Sign(public, message)
	if err != nil {
		return nil, fmt.Errorf("ssh-agent did not sign with %s; load that key with ssh-add: %w", ssh.FingerprintSHA256(public), err)
	}
	// An ssh-ed25519 blob is a plain Ed25519 signature (RFC 8709, section 6).
	if !s.key.Verify(message, signature.Blob) {
		return nil, errors.New("ssh-agent gave a signature that does not verify")
	}
	return signature.Blob, nil
}
