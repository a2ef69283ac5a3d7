package server

import "github.com/cain42/cain/internal/config/clusterdir"

// defaultLogStore follows the rules version of the cluster that the node is about to found or join.
func (c *Config) defaultLogStore() string {
	rules := c.supportedRules()
	if !c.IsFounder() {
		rules = min(rules, clusterdir.MarkerRules(c.BootstrapMarker))
	}
	return clusterdir.DefaultLogStore(rules)
}
