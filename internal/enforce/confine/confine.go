// Package confine makes the kernel restrict a command to a mission's scope, using
// Linux's Landlock, and seccomp for what that leaves open. Isolate adds namespaces.
// Elsewhere ABI is 0, and nothing can be enforced.
package confine

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
)

// The first Landlock ABI that supports each feature.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiTCP      = 4
	abiIoctl    = 5
	abiScopes   = 6
	abiSockets  = 9
	abiUDP      = 10

	// FullABI is the first that covers both files and TCP.
	FullABI = abiTCP
)

// A Policy says what a command may reach, besides the system's own folders.
type Policy struct {
	// ABI is the level to enforce: that of the kernel, or a lower one.
	ABI int
	// Scopes are lists of patterns. The command gets what all of them allow.
	Scopes [][]string
	// Folders extend the first scope: the command may create, change and remove anything below them.
	// Unlike a pattern, that holds even if a hidden path is below one, though nothing there can then be read.
	Folders []string
	// Hidden are resolved paths that it cannot open, even inside the scope.
	Hidden []string
	// AgentSocket is the resolved path of the ssh-agent's socket, if there is one.
	AgentSocket string
	// Program may be run even if it is outside the scope. Temp is the command's private
	// temporary folder.
	Program, Temp string
	// Streams are the descriptors that it may open again, as /dev/stdout does.
	Streams []uintptr
	// Isolation is for Isolate, which covers Hidden with mounts, so that no folder is frozen.
	Isolation *Isolation

	// guardsMetadata says that its Launcher could keep changes of metadata to the scope.
	guardsMetadata bool
	// isolated says that Isolate has made the namespaces.
	isolated bool
}

func (p *Policy) offline() bool {
	// An isolated command has a loopback of its own to use, and nothing else.
	return !p.isolated && slices.ContainsFunc(p.Scopes, func(scope []string) bool {
		return !slices.ContainsFunc(scope, func(pattern string) bool {
			return strings.HasPrefix(strings.TrimPrefix(pattern, "read:"), "net:")
		})
	})
}

func (p *Policy) blocksTCP() bool { return p.ABI >= abiTCP && p.offline() }

// filtersSockets reports whether the only way to hide the ssh-agent, or under isolation
// any of the host's sockets, is to refuse all Unix sockets.
func (p *Policy) filtersSockets() bool {
	return p.ABI < abiSockets && (p.isolated || p.AgentSocket != "")
}

// Enforced describes the restrictions on the command that was started under p.
func (p *Policy) Enforced() *api.Confinement {
	if p.isolated {
		return &api.Confinement{Mechanism: api.MechanismNamespaces, ABI: int64(p.ABI),
			Enforced: []string{"files", "metadata", "network", "processes", "signals", "sockets", "tcp", "truncate", "udp"}}
	}
	c := &api.Confinement{Mechanism: api.MechanismLandlock, ABI: int64(p.ABI)}
	for name, enforced := range map[string]bool{
		"files": true, "metadata": p.guardsMetadata, "truncate": p.ABI >= abiTruncate, "signals": p.ABI >= abiScopes,
		"sockets": p.ABI >= abiSockets || p.filtersSockets(),
		"tcp":     p.blocksTCP(), "udp": p.ABI >= abiUDP && p.offline(),
	} {
		if enforced {
			c.Enforced = append(c.Enforced, name)
		}
	}
	slices.Sort(c.Enforced)
	return c
}
