package testcluster

import (
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Await waits until done, and fails the test, saying what for, if that takes too long.
func (c *Cluster) Await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v for %s", waitTimeout, what)
		}
	}
}

// Live lists the nodes that run and are not isolated.
func (c *Cluster) Live() (live []int) {
	for i := range c.members {
		if c.Node(i) == nil {
			continue
		}
		select {
		case <-c.Node(i).Done():
		default:
			if !c.isolated(i) {
				live = append(live, i)
			}
		}
	}
	return live
}

// Leader waits until the live nodes agree that one of them leads, and returns it.
func (c *Cluster) Leader() (leader int) {
	c.t.Helper()
	c.Await("a leader", func() bool {
		live := c.Live()
		at := slices.IndexFunc(live, func(i int) bool { return c.Node(i).View().Role == "leader" })
		if at < 0 {
			return false
		}
		leader = live[at]
		return !slices.ContainsFunc(live, func(i int) bool { return c.Node(i).View().Leader != c.members[leader].ID })
	})
	return leader
}

// Follower waits for a leader, and returns a live node other than it.
func (c *Cluster) Follower() int {
	c.t.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(c.Live(), func(i int) bool { return i == leader })[0]
}

// AwaitReady waits until every live node is ready.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	c.Await("the nodes to be ready", func() bool {
		return !slices.ContainsFunc(c.Live(), func(i int) bool { return c.Node(i).Ready() != nil })
	})
}

// Converge waits until the live nodes are ready and have the same complete journal.
func (c *Cluster) Converge() {
	c.t.Helper()
	c.Await("the journals to agree", func() bool {
		live := c.Live()
		root := c.Node(live[0]).View().JournalRoot
		return !slices.ContainsFunc(live, func(i int) bool {
			view := c.Node(i).View()
			return !view.Ready || view.JournalMissing > 0 || view.JournalRoot != root
		})
	})
}

// Journal returns the records that running node i has applied, as text. Call
// Converge first to be sure that these are all.
func (c *Cluster) Journal(i int) (texts []string) {
	c.t.Helper()
	n := c.Node(i)
	c.must(n.Journal().Scan(0, n.View().JournalSize, func(_ int64, text []byte) error {
		texts = append(texts, string(text))
		return nil
	}))
	return texts
}

// Records is Journal, decoded.
func (c *Cluster) Records(i int) []api.Record {
	c.t.Helper()
	texts := c.Journal(i)
	records := make([]api.Record, len(texts))
	for at, text := range texts {
		c.must(cj1.Unmarshal([]byte(text), &records[at]))
	}
	return records
}

// Logged reports whether any node has logged text.
func (c *Cluster) Logged(text string) bool { return strings.Contains(c.log.String(), text) }
