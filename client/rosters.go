package client

import (
	"fmt"
	"path/filepath"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// RostersFile, beside a profile's state file, has the longest chain of rosters that a client has verified there.
// A removed admin can still sign a successor to a roster that lists them. Only a client that
// knows the real successor can tell that one is false, so clients keep what they have seen.
const RostersFile = "rosters.json"

// SavedRosters returns trust, extended by the RostersFile in dir. A file that is missing,
// damaged or about another cluster adds nothing.
func SavedRosters(dir string, trust *quorum.Trust) *quorum.Trust {
	var saved api.RostersView
	if cj1.UnmarshalLoose(stateFile{path: filepath.Join(dir, RostersFile)}.text(), &saved) != nil {
		return trust
	}
	if longer, err := trust.Follow(saved.Rosters); err == nil {
		return longer
	}
	return trust
}

// follow extends the chain that the client trusts by the saved one, and then by the one that a node sent.
// The caller holds trustMu.
func (c *Client) follow(sent api.RostersView) error {
	known, dir := c.trust, filepath.Dir(c.config.StateFile)
	if c.config.StateFile != "" {
		known = SavedRosters(dir, known)
	}
	trust, err := known.Follow(sent.Rosters)
	if err != nil && known != c.trust {
		return fmt.Errorf("%w (the known rosters are in %s)", err, filepath.Join(dir, RostersFile))
	} else if err != nil {
		return err
	}
	if trust != known && c.config.StateFile != "" {
		// A profile may be read-only. The next process then starts from the file as it is.
		_ = replaceFile(filepath.Join(dir, RostersFile), append(cj1.MustMarshal(api.RostersView{Rosters: trust.Records()}), '\n'))
	}
	if trust != c.trust {
		c.trust, c.verifier = trust, quorum.NewVerifier(trust)
	}
	return nil
}
