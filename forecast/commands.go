package forecast

// CommandRules are the "command:" selectors of one version of a mission. Only the leader
// sees a command line, so it is the leader that matches them.
type CommandRules struct {
	MissionDigest string
	// Selectors are sorted, without repeats.
	Selectors []string
}

// CommandMatches are those of a version's CommandRules that a line matches. Each list is sorted.
type CommandMatches struct {
	MissionDigest string   `json:"mission_digest"`
	Matched       []string `json:"matched,omitempty"`
	// Possible might match, by a word that is only known when the line runs.
	Possible []string `json:"possible,omitempty"`
}
