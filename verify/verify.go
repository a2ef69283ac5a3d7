// Package verify checks a journal export or a receipt offline.
package verify

import (
	"errors"
	"io"
)

// Export verifies an export. Its error is an *Error, a *TrustError or r's own.
func Export(r io.Reader, trust []byte, options Options) (*Report, error) {
	return nil, errors.ErrUnsupported
}

// Receipt verifies a receipt, or a reply that holds one. laterRosters is nil,
// an export's header line or the reply to a read of the rosters.
func Receipt(receipt, trust []byte, laterRosters []byte) (*Report, error) {
	return nil, errors.ErrUnsupported
}
