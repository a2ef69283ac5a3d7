package api

import "github.com/cain42/cain/contract"

// PathBackup streams a backup of the whole cluster, as application/octet-stream, to an admin or a backup key.
const PathBackup = "/fabric/backup"

// An Origin is the checkpoint of the backup that a cluster was restored from.
type Origin struct {
	Cluster string `json:"cluster"`
	Size    int64  `json:"size"`
	// Root is in base64.
	Root string `json:"root"`
	// Certified says that a majority signed the checkpoint, and not one surviving node alone.
	Certified bool `json:"certified"`
}

// RestoreResult is the result of a RESTORE record.
type RestoreResult struct {
	// Cluster is the id that commands must name from here on.
	Cluster string `json:"cluster"`
	From    Origin `json:"from"`
	// Rosters are the old cluster's, from its first.
	Rosters []contract.Signed `json:"rosters"`
}
