package clusterdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/config/yamlfile"
)

// LoadNodeConfig reads a node.yaml, refusing unknown fields, and makes its paths absolute.
// Later overrides win. A path in one is relative to the working directory.
func LoadNodeConfig(path string, overrides ...Override) (*NodeConfig, error) {
	doc, err := yamlfile.ReadAnyEncoding(path)
	if err != nil {
		return nil, err
	}
	var c NodeConfig
	fields := c.read(doc.Root)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	for _, dir := range []string{dataDir, c.DataDir} {
		if dir, _ = resolvePath(filepath.Dir(path), dir); dir != "" { // an override may replace a bad one
			c.UsualDataDirs = append(c.UsualDataDirs, dir)
		}
	}
	sources := map[string]string{} // the variable or flag, by setting
	for _, o := range overrides {
		if err := o.set(&c, strings.TrimSpace(o.Value), false); err != nil {
			return nil, fmt.Errorf("%s: %.100q %w", o.Source, o.Value, err)
		}
		sources[o.Name] = o.Source
	}
	c.LogLevel, c.LogFormat = strings.ToLower(cmp.Or(c.LogLevel, "info")), strings.ToLower(cmp.Or(c.LogFormat, "text"))
	if err = c.validate(); err == nil {
		err = c.resolvePaths(filepath.Dir(path), sources)
	}
	if err == nil {
		return &c, nil
	}
	name, _, _ := strings.Cut(err.Error(), " ")
	name = strings.TrimRight(name, ":,")
	if source, overridden := sources[name]; overridden {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	line := 0
	if field := fields[name]; field != nil {
		line = field.Line
	}
	doc.Errorf(line, "%v", err)
	return nil, doc.Err()
}

// read fills c from the file, and returns the file's fields.
func (c *NodeConfig) read(root *yamlfile.Node) map[string]*yamlfile.Node {
	settings := Settings()
	var known []string
	for _, s := range settings {
		known = append(known, s.Name)
	}
	fields := root.Fields(append(known, "peers", "webhooks")...)
	for _, s := range settings {
		field := fields[s.Name]
		if text := textOf(field); text != "" {
			if err := s.set(c, text, field.IsQuoted()); err != nil {
				field.Errorf("%.100q %v", text, err)
			}
		}
	}
	for _, item := range fields["peers"].Items() {
		peer := item.Fields("id", "api", "peer")
		node := Node{ID: textOf(peer["id"]), API: textOf(peer["api"]), Peer: textOf(peer["peer"])}
		if err := checkNodes(append(slices.Clone(c.Peers), node)); err != nil {
			item.Errorf("%v", err)
			continue
		}
		c.Peers = append(c.Peers, node)
	}
	for tenant, url := range fields["webhooks"].Entries() {
		if c.Webhooks == nil {
			c.Webhooks = map[string]string{}
		}
		c.Webhooks[tenant], _ = url.Verbatim()
	}
	return fields
}

// textOf returns a scalar as it was written, or "" if it has no value.
func textOf(n *yamlfile.Node) string {
	if n.IsNull() {
		return ""
	}
	text, _ := n.Verbatim()
	if strings.ContainsAny(text, "\uFFFD\x00") {
		n.Errorf("this line is not UTF-8 text; save the file with the UTF-8 encoding")
		return ""
	}
	return text
}

// resolvePaths makes the paths absolute: those of the file from dir, and the
// overridden ones from the working directory.
func (c *NodeConfig) resolvePaths(dir string, overridden map[string]string) error {
	for _, p := range []struct {
		name string
		path *string
	}{
		{"data_dir", &c.DataDir}, {"key", &c.Key}, {"trust", &c.Trust}, {"ca", &c.TLS.CA}, {"peer_cert", &c.TLS.PeerCert},
		{"peer_key", &c.TLS.PeerKey}, {"api_cert", &c.TLS.APICert}, {"api_key", &c.TLS.APIKey}, {"metrics_token", &c.MetricsToken},
	} {
		from := dir
		if _, ok := overridden[p.name]; ok {
			from = "."
		}
		resolved, err := resolvePath(from, *p.path)
		if err != nil {
			return fmt.Errorf("%s: %.100q %w", p.name, *p.path, err)
		}
		*p.path = resolved
	}
	return nil
}

// resolvePath expands "~/". A file that really has such a name keeps it, so that a node never loses sight of its data.
func resolvePath(dir, path string) (string, error) {
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	literal, err := filepath.Abs(filepath.Join(dir, path))
	if err != nil || (path[0] != '~' && path[0] != '$') {
		return literal, err
	}
	home, noHome := os.UserHomeDir()
	inHome, expanded := path == "~" || strings.HasPrefix(path, "~/"), filepath.Join(home, path[1:])
	switch {
	case inHome && noHome == nil && exists(literal) && exists(expanded):
		return "", fmt.Errorf("could be %s or %s, which both exist; write the full path", expanded, literal)
	case exists(literal):
		return literal, nil
	case !inHome:
		return "", errors.New("starts with a user or a variable, which is not expanded; write ~/ or the full path")
	case noHome != nil:
		return "", fmt.Errorf("needs a home folder, but %w; write the full path", noHome)
	}
	return filepath.Abs(expanded)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
