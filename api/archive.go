package api

import "github.com/cain42/cain/contract"

// PathArchive streams to a cluster admin the records of all tenants, as PathExport does those of one.
const PathArchive = "/fabric/archive"

// ArchiveArgs lets the nodes drop the records below the index Before. Whoever sends it must
// have them in verified files. With a Before of zero it drops nothing, and its receipt gives
// the checkpoint under which PathArchive proves records.
type ArchiveArgs struct {
	Before int64 `json:"before"`
}

// Validate checks the arguments' form.
func (a *ArchiveArgs) Validate() error { return require(a.Before >= 0, "before cannot be negative") }

// ArchiveResult has the index below which records are archived. It is lower than was asked
// for if later records answer commands that may still be sent again, and it never falls.
type ArchiveResult struct {
	Before int64 `json:"before"`
}

// PartFormat names the format of a part of an export, and of an archive's files.
const PartFormat = "cain.export.part.v1"

// A PartHeader is the first line of a part. Receipts follow, and then a PartEnd.
type PartHeader struct {
	Format  string `json:"format"`
	Cluster string `json:"cluster"`
	// Tenant is empty for the cluster's own records.
	Tenant  string            `json:"tenant"`
	Rosters []contract.Signed `json:"rosters"`
}

// A PartEnd is the last line of a part. End counts its records.
type PartEnd struct {
	End int64 `json:"end"`
	// Marked says that the last record is the audit mark that was made for this part.
	Marked bool `json:"marked,omitzero"`
}
