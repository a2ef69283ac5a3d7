// Package failpoint lets the chaos harness crash a node at named points, and
// switch on deliberate bugs to show that it would catch them.
//
// Points exist only under the build tag chaos, and bugs only under planted.
// In any other build Reach and Planted are constants, and the compiler drops
// the code behind them.
package failpoint

// A Point is a moment in a command's processing. The steps that touch the disk are
// points too, through the node's disk hooks.
type Point string

// The points.
const (
	BeforeApply  Point = "before apply"
	AfterApply   Point = "after apply"
	BeforeCosign Point = "before cosign" // a follower is asked to sign a checkpoint
	AfterCosign  Point = "after cosign"
	BeforeReply  Point = "before reply" // the leader holds a command's certificate
)

// A Bug is a deliberate defect in the product.
type Bug string

// The bugs.
const (
	StaleRead           Bug = "stale-read"            // a node answers reads without asking the leader
	SkippedCAS          Bug = "skipped-cas"           // a version is installed on any base
	ForgottenNonce      Bug = "forgotten-nonce"       // a snapshot's nonces are not restored
	DispatchAfterCancel Bug = "dispatch-after-cancel" // an admission outlives its mission's cancellation
	EarlyAck            Bug = "early-ack"             // an invoke is acknowledged before it commits
	UnsyncedLog         Bug = "unsynced-log"          // the log's newest entries do not survive a restart
	OwnClock            Bug = "own-clock"             // a replica lets time pass by its own clock

	UncheckedSnapshotMeta Bug = "unchecked-snapshot-meta" // a snapshot's list of voters is trusted with no checksum
	TrustedDisk           Bug = "trusted-disk"            // a node never checks whether its log, or a leader's, has lost entries
	IgnoredPeerMarks      Bug = "ignored-peer-marks"      // a node ignores how far its peers have seen it come

	FreeHangUp Bug = "free-hang-up" // the model gateway charges nothing for a call whose client has gone
	SmallHold  Bug = "small-hold"   // the model gateway holds less output than it lets the provider produce
)

// BugVariable names the bug that cainctl switches on, under the build tag planted.
const BugVariable = "CAIN_PLANTED_BUG"

// TrustsDisk reports whether a planted bug turns off the checks for lost entries.
func TrustsDisk() bool { return Planted(TrustedDisk) || Planted(UnsyncedLog) }
