// Package webauthn checks a passkey's assertion, by "Verifying an Authentication Assertion" in
// Web Authentication Level 3. Replicas run it, so its answer depends only on its arguments, and must never change.
//
// The signature counter is ignored, since passkeys that are synced between devices always report zero.
// A challenge is used once because the command that it comes from has a nonce.
package webauthn

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxTextBytes bounds an encoded assertion. One with a 4096-bit signature takes about 1,000.
const maxTextBytes = 4096

// Authenticator data is the SHA-256 of the relying party id, a byte of flags, a counter, and any extensions.
const (
	flagsAt    = sha256.Size
	fixedBytes = flagsAt + 1 + 4

	userPresent    = 1 << 0
	userVerified   = 1 << 2
	backupEligible = 1 << 3
	backedUp       = 1 << 4
	hasCredential  = 1 << 6
	hasExtensions  = 1 << 7
)

// Encode writes an assertion as one text: its three parts in unpadded base64url, with dots between.
func Encode(authenticatorData, clientDataJSON, signature []byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode(authenticatorData) + "." + encode(clientDataJSON) + "." + encode(signature)
}

func decode(text string) (parts [3][]byte, ok bool) {
	if len(text) > maxTextBytes || strings.Count(text, ".") != len(parts)-1 {
		return parts, false
	}
	for i, part := range strings.Split(text, ".") {
		parts[i], _ = base64.RawURLEncoding.DecodeString(part) // the comparison below finds any error
	}
	return parts, Encode(parts[0], parts[1], parts[2]) == text
}

// A Site is where an assertion was made.
type Site struct {
	origin   string
	rpIDHash [sha256.Size]byte
}

// Is reports whether the site has this origin and relying party id.
func (s Site) Is(origin, rpID string) bool { return s == Site{origin, sha256.Sum256([]byte(rpID))} }

// Verify checks that the key made the assertion for a verified user, with the SHA-256 of message as the challenge.
// The caller must compare the site with the one that the key was enrolled for.
func Verify(spki, message []byte, assertion string) (Site, error) {
	parts, ok := decode(assertion)
	data, clientData, signature := parts[0], parts[1], parts[2]
	if !ok || len(data) < fixedBytes {
		return Site{}, errors.New("it is malformed or too long")
	}
	switch flags := data[flagsAt]; {
	case flags&userPresent == 0 || flags&userVerified == 0:
		return Site{}, errors.New("the authenticator did not verify that the user was present, with a PIN or biometrics")
	case flags&hasCredential != 0, flags&(backupEligible|backedUp) == backedUp, (flags&hasExtensions != 0) != (len(data) > fixedBytes):
		return Site{}, errors.New("the authenticator's flags are inconsistent")
	}
	origin, err := checkClientData(clientData, sha256.Sum256(message))
	if err != nil {
		return Site{}, err
	}
	clientHash := sha256.Sum256(clientData)
	if !verifySignature(spki, slices.Concat(data, clientHash[:]), signature) {
		return Site{}, errors.New("its signature does not match the key")
	}
	return Site{origin, [sha256.Size]byte(data)}, nil
}

func checkClientData(text []byte, challenge [sha256.Size]byte) (origin string, _ error) {
	members := readObject(bytes.TrimPrefix(text, []byte("\uFEFF")))
	origin, _ = members["origin"].(string)
	crossOrigin, saysCrossOrigin := members["crossOrigin"]
	_, framed := members["topOrigin"]
	switch {
	case origin == "" || members["type"] != "webauthn.get":
		return "", errors.New("its client data is not that of a webauthn.get")
	case members["challenge"] != base64.RawURLEncoding.EncodeToString(challenge[:]):
		return "", errors.New("its challenge is not this command's digest")
	case framed || saysCrossOrigin && crossOrigin != false:
		return "", errors.New("it was made in a frame of another site")
	}
	return origin, nil
}

// readObject returns nil unless text is a JSON object with distinct names. Decoding into a struct
// would ignore the names' case, and take the last of two.
func readObject(text []byte) map[string]any {
	if !utf8.Valid(text) || !json.Valid(text) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	members := map[string]any{}
	for decoder.More() {
		token, err := decoder.Token()
		name, _ := token.(string)
		var value any
		if _, repeated := members[name]; repeated || err != nil || decoder.Decode(&value) != nil {
			return nil
		}
		members[name] = value
	}
	return members
}
