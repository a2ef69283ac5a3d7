package testcluster

import "os"

// PrepareFork stops n3 of a cluster of three, and copies n2's folder. The function that it returns stops n1,
// and starts n3 and the copy of n2, so that the cluster loses what it has certified in between.
func (c *Cluster) PrepareFork() (fork func()) {
	c.t.Helper()
	c.Converge()
	c.Stop(2)
	c.Stop(1)
	dir, saved := c.Config(1).DataDir, c.t.TempDir()
	c.must(os.CopyFS(saved, os.DirFS(dir)))
	c.Restart(1)
	c.Leader()
	c.AwaitReady()
	return func() {
		c.Stop(0)
		c.Stop(1)
		c.must(os.RemoveAll(dir))
		c.must(os.CopyFS(dir, os.DirFS(saved)))
		c.Restart(1)
		c.Restart(2)
		c.Leader()
		c.AwaitReady()
	}
}
