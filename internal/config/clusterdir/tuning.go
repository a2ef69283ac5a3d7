package clusterdir

import (
	"cmp"
	"fmt"
	"time"
)

// Tuning is the optional part of a node.yaml. Zero means the default.
type Tuning struct {
	// HeartbeatTimeout is how long a follower waits for the leader before it starts an election.
	HeartbeatTimeout time.Duration `yaml:"heartbeat_timeout,omitempty"`
	// ElectionTimeout is how long a candidate waits for votes. The default is HeartbeatTimeout.
	ElectionTimeout time.Duration `yaml:"election_timeout,omitempty"`
	// LeaderLease is how long a leader goes on without a majority. Heartbeats wait
	// behind disk writes, so it must exceed the slowest. The default is HeartbeatTimeout.
	LeaderLease time.Duration `yaml:"leader_lease,omitempty"`
	// RequestTimeout is how long a request waits for a majority; it waits half as long for a leader.
	RequestTimeout time.Duration `yaml:"request_timeout,omitempty"`
	// DiskStallLimit is how long a write to the Raft log, the journal or a snapshot may take before the node stops.
	DiskStallLimit time.Duration `yaml:"disk_stall_limit,omitempty"`

	// LogStore is StoreBolt or StoreSegments, for a data folder that has no Raft log yet. See DefaultLogStore.
	LogStore string `yaml:"log_store,omitempty"`

	// A snapshot is taken if, at a check every one to two SnapshotIntervals, there are
	// SnapshotEntries new entries. TrailingEntries stay in the log for slow followers.
	SnapshotInterval time.Duration `yaml:"snapshot_interval,omitempty"`
	SnapshotEntries  uint64        `yaml:"snapshot_entries,omitempty"`
	TrailingEntries  uint64        `yaml:"trailing_entries,omitempty"`
	// SnapshotBytes of new entries also trigger a snapshot, and the trailing
	// entries are kept only up to TrailingBytes.
	SnapshotBytes uint64 `yaml:"snapshot_bytes,omitempty"`
	TrailingBytes uint64 `yaml:"trailing_bytes,omitempty"`
	// ErasureDelay is how long erased details may stay in the files of a running node, beyond the time that it takes to remove them.
	ErasureDelay time.Duration `yaml:"erasure_delay,omitempty"`
	// MinFreeBytes is the free space below which a leader accepts only urgent commands.
	MinFreeBytes uint64 `yaml:"min_free_bytes,omitempty"`

	// QueueCommands is how many commands may wait for the log; more are RATE_LIMITED.
	QueueCommands uint32 `yaml:"queue_commands,omitempty"`
	// AgentRate and TenantRate are the commands a second that one root agent (or
	// other caller) and one tenant may send.
	AgentRate  uint32 `yaml:"agent_rate,omitempty"`
	TenantRate uint32 `yaml:"tenant_rate,omitempty"`
	// AgentRateBytes and TenantRateBytes are the bytes a second that their large commands may add.
	AgentRateBytes  uint64 `yaml:"agent_rate_bytes,omitempty"`
	TenantRateBytes uint64 `yaml:"tenant_rate_bytes,omitempty"`
	// AgentRateWork and TenantRateWork are the processor time a second that their expensive requests may take.
	AgentRateWork  time.Duration `yaml:"agent_rate_work,omitempty"`
	TenantRateWork time.Duration `yaml:"tenant_rate_work,omitempty"`

	// InflightBytes is how much of large requests, and of large replies, the node holds at once.
	InflightBytes uint64 `yaml:"inflight_bytes,omitempty"`
	// MaxConnections is how many connections the API keeps open.
	MaxConnections uint32 `yaml:"max_connections,omitempty"`
}

// WithDefaults fills in what is zero.
func (t Tuning) WithDefaults() Tuning {
	t.HeartbeatTimeout = cmp.Or(t.HeartbeatTimeout, 250*time.Millisecond)
	t.ElectionTimeout = cmp.Or(t.ElectionTimeout, t.HeartbeatTimeout)
	t.LeaderLease = cmp.Or(t.LeaderLease, t.HeartbeatTimeout)
	t.RequestTimeout = cmp.Or(t.RequestTimeout, 3*time.Second)
	t.DiskStallLimit = cmp.Or(t.DiskStallLimit, 30*time.Second)
	t.SnapshotInterval = cmp.Or(t.SnapshotInterval, 5*time.Second)
	t.SnapshotEntries = cmp.Or(t.SnapshotEntries, 4096)
	t.TrailingEntries = cmp.Or(t.TrailingEntries, 4096)
	t.SnapshotBytes = cmp.Or(t.SnapshotBytes, 64<<20)
	t.TrailingBytes = cmp.Or(t.TrailingBytes, 64<<20)
	t.ErasureDelay = cmp.Or(t.ErasureDelay, 10*time.Second)
	t.MinFreeBytes = cmp.Or(t.MinFreeBytes, 256<<20)
	t.QueueCommands = cmp.Or(t.QueueCommands, 4096)
	t.AgentRate = cmp.Or(t.AgentRate, 10_000)
	t.TenantRate = cmp.Or(t.TenantRate, 20_000)
	t.AgentRateBytes = cmp.Or(t.AgentRateBytes, 1<<20)
	t.TenantRateBytes = cmp.Or(t.TenantRateBytes, 2<<20)
	t.AgentRateWork = cmp.Or(t.AgentRateWork, 25*time.Millisecond)
	t.TenantRateWork = cmp.Or(t.TenantRateWork, 50*time.Millisecond)
	t.InflightBytes = cmp.Or(t.InflightBytes, 16<<20)
	t.MaxConnections = cmp.Or(t.MaxConnections, 4096)
	return t
}

// Validate checks the settings that WithDefaults would give.
func (t Tuning) Validate() error {
	const shortest = 5 * time.Millisecond // Raft's own limit
	t = t.WithDefaults()
	for _, d := range []struct {
		name  string
		value time.Duration
	}{
		{"heartbeat_timeout", t.HeartbeatTimeout}, {"election_timeout", t.ElectionTimeout}, {"leader_lease", t.LeaderLease},
		{"request_timeout", t.RequestTimeout}, {"disk_stall_limit", t.DiskStallLimit}, {"snapshot_interval", t.SnapshotInterval},
		{"agent_rate_work", t.AgentRateWork}, {"tenant_rate_work", t.TenantRateWork}, {"erasure_delay", t.ErasureDelay},
	} {
		if d.value < shortest {
			return fmt.Errorf("%s is %v; it must be at least %v", d.name, d.value, shortest)
		}
	}
	if t.LogStore != "" && t.LogStore != StoreBolt && t.LogStore != StoreSegments {
		return fmt.Errorf("log_store is %.80q; it must be bolt or segments", t.LogStore)
	}
	if t.LeaderLease > t.HeartbeatTimeout || t.HeartbeatTimeout > t.ElectionTimeout {
		return fmt.Errorf("leader_lease (%v) may not exceed heartbeat_timeout (%v), nor that election_timeout (%v)",
			t.LeaderLease, t.HeartbeatTimeout, t.ElectionTimeout)
	}
	return nil
}
