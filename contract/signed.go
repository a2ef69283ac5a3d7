// Package contract defines what people sign: missions, their plans and the
// records that install, approve and cancel them. It validates a mission and
// classifies the change from one version to the next. It does no I/O.
//
//	mission, _ := contract.Sign(authority, contract.DomainMission, m)
//	digest, _ := mission.Digest()
//	change := contract.Classify(&old, &m)
package contract

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cain42/cain/internal/signing/cj1"
)

// A domain says what a signature is for, so that one kind of record can never be accepted as another.
const (
	DomainMission      = "CAIN42/MISSION-CONTROL/MISSION-SPEC/v1"
	DomainSuccession   = "CAIN42/EVOLUTION16/MISSION-SUCCESSION/v1"
	DomainApproval     = "CAIN42/EVOLUTION16/MISSION-SUCCESSION-APPROVAL/v1"
	DomainPlan         = "CAIN42/MISSION-CONTROL/MISSION-PLAN/v1"
	DomainPlanApproval = "CAIN42/MISSION-CONTROL/PLAN-AMENDMENT-APPROVAL/v1"
	DomainCancellation = "CAIN42/MISSION-CONTROL/PLAN-AMENDMENT-APPROVAL/v1/CANCEL"
	DomainCommand      = "CAIN42/COMMAND/v1"
	DomainReadToken    = "CAIN42/READ-TOKEN/v1"
	DomainRoster       = "CAIN42/ROSTER/v1"
)

// Signed is a signed record. The signature covers Domain, a newline and the
// canonical form of Body, so Body's spacing and key order don't matter.
type Signed struct {
	Body   json.RawMessage `json:"body"`
	Domain string          `json:"domain"`
	Key    Key             `json:"key"`
	Sig    string          `json:"sig"`
}

// Sign makes a signed record of body.
func Sign(signer Signer, domain string, body any) (Signed, error) {
	text, err := cj1.Marshal(body)
	if err != nil {
		return Signed{}, fmt.Errorf("encode the record: %w", err)
	}
	signature, err := signer.Sign(message(domain, text))
	if err != nil {
		return Signed{}, fmt.Errorf("sign the record: %w", err)
	}
	return Signed{Body: text, Domain: domain, Key: signer.Key(), Sig: base64.StdEncoding.EncodeToString(signature)}, nil
}

func message(domain string, body []byte) []byte {
	text := make([]byte, 0, len(domain)+1+len(body))
	return append(append(append(text, domain...), '\n'), body...)
}

// Message returns the bytes that the signature covers.
func (s Signed) Message() ([]byte, error) {
	return cj1.AppendCanonical(append(append(make([]byte, 0, len(s.Domain)+1+len(s.Body)), s.Domain...), '\n'), s.Body)
}

// Signature returns the signature's 64 bytes, or nil if Sig is malformed.
func (s Signed) Signature() []byte { return decodeBase64(s.Sig, ed25519.SignatureSize) }

// Digest returns the digest of the signed bytes. It doesn't depend on the signer.
func (s Signed) Digest() (string, error) {
	text, err := s.Message()
	if err != nil {
		return "", err
	}
	return Digest(text), nil
}

// Verify checks that the record belongs to domain and that key signed it.
func (s Signed) Verify(domain string, key Key) error {
	if s.Domain != domain {
		return fmt.Errorf("the record's domain is not %s", domain)
	}
	if s.Key != key {
		return errors.New("the record is signed by another key")
	}
	text, err := s.Message()
	if err != nil {
		return err
	}
	if !key.Verify(text, s.Signature()) {
		return errors.New("the signature does not match the record")
	}
	return nil
}

// Open verifies a record and returns its body, which must have exactly the
// fields of T.
func Open[T any](s Signed, domain string, key Key) (T, error) {
	var body, none T
	if err := s.Verify(domain, key); err != nil {
		return none, err
	}
	if err := cj1.UnmarshalExact(s.Body, &body); err != nil {
		return none, err
	}
	return body, nil
}

// Digest returns "sha256:" and the hex SHA-256 of data.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return string(hex.AppendEncode(append(make([]byte, 0, 71), "sha256:"...), sum[:]))
}

// DigestOf returns the digest of the record that Sign would make of body.
func DigestOf(domain string, body any) (string, error) {
	text, err := cj1.Marshal(body)
	if err != nil {
		return "", err
	}
	return Digest(message(domain, text)), nil
}

// A Succession makes a mission version the successor of another. The first
// has Seq 1 and an empty PrevDigest.
type Succession struct {
	MissionID  string `json:"mission_id"`
	Seq        int64  `json:"seq"`
	PrevDigest string `json:"prev_digest"`
	NewDigest  string `json:"new_digest"`
	At         int64  `json:"at"`
}

// An Approval is the principal's consent to exactly one widening.
type Approval struct {
	Approver   string   `json:"approver"`
	MissionID  string   `json:"mission_id"`
	Seq        int64    `json:"seq"`
	PrevDigest string   `json:"prev_digest"`
	NewDigest  string   `json:"new_digest"`
	Widened    []string `json:"widened"`
	// EffectsDigest, if set in a first version, is that of the effect declarations that the principal was
	// shown. The version is refused if the policy has others. It needs rules version 2.
	EffectsDigest string `json:"effects_digest,omitzero"`
}

// A PlanApproval is consent to a new plan under an unchanged contract.
type PlanApproval struct {
	Approver   string `json:"approver"`
	PlanDigest string `json:"plan_digest"`
}

// A Cancellation ends a mission permanently. Cancel is "<tenant>/<mission_id>".
type Cancellation struct {
	Approver string `json:"approver"`
	Cancel   string `json:"cancel"`
	Reason   string `json:"reason"`
}
