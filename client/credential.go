package client

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/sig"
)

// CredentialPrefix starts the text of every credential.
const CredentialPrefix = "cain_"

// CredentialVariable is the environment variable that holds a credential.
const CredentialVariable = "CAIN_CREDENTIAL"

// After the prefix, a credential is the unpadded lower-case base32 of: its format number, the key's
// seed, "TENANT MISSION NAME EXECUTOR", and the first bytes of the SHA-256 of those three.
const (
	credentialFormat   = 1
	checksumBytes      = 4
	maxCredentialBytes = 1024
)

func credentialEncoding() *base32.Encoding {
	return base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
}

// A Credential is a delegate's private key, with where it is valid. Its holder can rewrite the
// fields, so they are only hints: the cluster decides by the key.
type Credential struct {
	Tenant  string
	Mission string
	// Name is the delegation's full name, by which it is listed and revoked.
	Name string
	// Executor, if set, alone reports the costs of its actions.
	Executor string

	seed [ed25519.SeedSize]byte
}

// ParseCredential reads what Secret returned, with any whitespace around it. Its errors quote none of the text.
func ParseCredential(text string) (Credential, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")), CredentialPrefix)
	switch {
	case !ok:
		return Credential{}, errors.New("not a CAIN credential, which starts with " + CredentialPrefix)
	case len(encoded) > maxCredentialBytes:
		return Credential{}, errors.New("too long to be a CAIN credential")
	}
	encoding := credentialEncoding()
	data, err := encoding.DecodeString(encoded)
	end := len(data) - checksumBytes
	// Encoding it again catches a change in the spare bits of the last character.
	if err != nil || end <= 1+ed25519.SeedSize || !bytes.Equal(data[end:], checksum(data[:end])) || encoding.EncodeToString(data) != encoded {
		return Credential{}, errors.New("the credential is mistyped or cut short: its checksum does not match")
	}
	names := strings.Split(string(data[1+ed25519.SeedSize:end]), " ")
	if data[0] != credentialFormat || len(names) != 4 {
		return Credential{}, errors.New("the credential has a format that this program does not know: upgrade it")
	}
	c := Credential{Tenant: names[0], Mission: names[1], Name: names[2], Executor: names[3], seed: [ed25519.SeedSize]byte(data[1:])}
	if _, ok := api.CutCredentialName(c.Name); !ok || !contract.ValidName(c.Tenant) || !contract.ValidName(c.Mission) ||
		c.Executor != "" && !contract.ValidName(c.Executor) {
		return Credential{}, errors.New("the credential has an invalid name in it")
	}
	return c, nil
}

func checksum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:checksumBytes]
}

// Secret returns the credential's text, which holds its private key. It is safe in a header, a URL and a shell word.
func (c Credential) Secret() string {
	data := fmt.Appendf(append([]byte{credentialFormat}, c.seed[:]...), "%s %s %s %s", c.Tenant, c.Mission, c.Name, c.Executor)
	return CredentialPrefix + credentialEncoding().EncodeToString(append(data, checksum(data)...))
}

// String returns "TENANT/MISSION/NAME", so that printing a Credential does not reveal its key.
func (c Credential) String() string { return c.Tenant + "/" + c.Mission + "/" + c.Name }

// GoString is String, for the verb %#v.
func (c Credential) GoString() string { return c.String() }

// Signer returns the delegate's key.
func (c Credential) Signer() contract.Signer {
	return contract.NewSigner(sig.FromSeed(c.seed[:]))
}

// CreateCredential delegates to a new key, which it returns as a credential. It sets args.Key
// and args.Credential itself. It needs rules version 2.
func (c *Client) CreateCredential(ctx context.Context, args api.DelegationCreateArgs) (Certified[Credential], error) {
	args = c.implyMission(args).(api.DelegationCreateArgs)
	credential := Credential{Tenant: c.config.Tenant, Mission: args.MissionID}
	rand.Read(credential.seed[:])
	args.Key, args.Credential = credential.Signer().Key(), true
	created, err := do[api.CredentialResult](ctx, c, api.OpDelegationCreate, args, nil)
	if err != nil {
		return Certified[Credential]{}, err
	}
	credential.Name, credential.Executor = created.Result.Name, created.Result.Executor
	return Certified[Credential]{Certificate: created.Certificate, Result: credential}, nil
}

// WithCredential returns a Client that acts as the credential's delegate, in its tenant. It shares c's
// connections, batches and checkpoint, so it is cheap and needs no Close.
func (c *Client) WithCredential(credential Credential) *Client {
	config := c.config
	config.Tenant, config.Signer, config.Credential = credential.Tenant, credential.Signer(), &credential
	return &Client{config: config, connection: c.connection, borrowed: true}
}

// Credential returns the credential that the client acts with, if it has one.
func (c *Client) Credential() (Credential, bool) {
	if c.config.Credential == nil {
		return Credential{}, false
	}
	return *c.config.Credential, true
}

// FromEnvironment returns a Client for the credential in CAIN_CREDENTIAL, on the cluster of the
// profile in CAIN_PROFILE. The profile needs no keys.
func FromEnvironment() (*Client, error) {
	text, path := os.Getenv(CredentialVariable), os.Getenv("CAIN_PROFILE")
	if text == "" || path == "" {
		return nil, errors.New("both " + CredentialVariable + " and CAIN_PROFILE must be set")
	}
	credential, err := ParseCredential(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", CredentialVariable, err)
	}
	profile, err := LoadProfile(path)
	if err != nil {
		return nil, err
	}
	config := profile.Config(nil)
	config.Credential = &credential
	return New(config)
}

// refusal is refusalOf for a node's reply to this client. The cluster forgets the key of a
// credential that has ended, so its holder is told the same before and after that.
func (c *Client) refusal(reply api.Reply) *Error {
	if credential := c.config.Credential; credential != nil && reply.Code == api.CodeUnknownKey {
		return &Error{Code: api.CodeDelegationEnded, Message: "the credential " + credential.Name +
			" has expired, was revoked or ended with its mission, or else is for another cluster; ask for a new one"}
	}
	return refusalOf(reply)
}

// implyMission gives arguments that name no mission that of the client's credential.
func (c *Client) implyMission(args any) any {
	if c.config.Credential == nil {
		return args
	}
	imply := func(id *string) {
		if *id == "" {
			*id = c.config.Credential.Mission
		}
	}
	switch a := args.(type) {
	case api.AdmitArgs:
		imply(&a.MissionID)
		return a
	case api.InvokeArgs:
		imply(&a.MissionID)
		return a
	case api.DispatchArgs:
		imply(&a.MissionID)
		return a
	case api.ExtendArgs:
		imply(&a.MissionID)
		return a
	case api.ChargeArgs:
		imply(&a.MissionID)
		return a
	case api.OutcomeArgs:
		imply(&a.MissionID)
		return a
	case api.DelegationCreateArgs:
		imply(&a.MissionID)
		return a
	case api.DelegationRevokeArgs:
		imply(&a.MissionID)
		return a
	}
	return args
}
