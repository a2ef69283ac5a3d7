package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/pki"
)

const (
	caFile    = "ca.pem"
	caKeyFile = CAKeyName
)

// tlsFiles names the PEM files in a node's folder.
func tlsFiles(apiTLS bool) pki.Files {
	return pki.Files{CA: caFile, PeerCert: "peer.pem", PeerKey: "peer.key", APITLS: apiTLS, APICert: "api.pem", APIKey: "api.key"}
}

// IsLoopback reports whether a HOST:PORT can be reached only from its own machine.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func beyondLoopback(node Node) bool { return !IsLoopback(node.API) }

func writeAuthority(dir, cluster string) error {
	pair, err := pki.NewAuthority(cluster)
	if err != nil {
		return err
	}
	return pair.Write(filepath.Join(dir, caFile), filepath.Join(dir, keysDir, caKeyFile))
}

// LoadAuthority returns the CA of the cluster in dir.
func LoadAuthority(dir string) (*pki.Authority, error) {
	return pki.LoadAuthority(filepath.Join(dir, caFile), filepath.Join(dir, keysDir, caKeyFile))
}

// writeCertificates gives node id's folder new certificates and keys.
func writeCertificates(dir, cluster, id string, hosts []string) error {
	authority, err := LoadAuthority(dir)
	if err != nil {
		return err
	}
	peer, err := authority.Peer(cluster, id)
	if err != nil {
		return err
	}
	api, err := authority.API(id, hosts)
	if err != nil {
		return err
	}
	folder, files := filepath.Join(dir, id), tlsFiles(true)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return errors.Join(peer.Write(filepath.Join(folder, files.PeerCert), filepath.Join(folder, files.PeerKey)),
		api.Write(filepath.Join(folder, files.APICert), filepath.Join(folder, files.APIKey)))
}

// Renew writes new certificates and keys into node id's folder in dir. The API
// certificate keeps the names of the one that it replaces, and gains names.
func Renew(dir, id string, names []string) error {
	if !contract.ValidName(id) || id == keysDir {
		return fmt.Errorf("%.80q is not a node's id", id)
	}
	profile, err := client.LoadProfile(ProfilePath(dir))
	if err != nil {
		return err
	}
	if names, err = parseHosts(names); err != nil {
		return err
	}
	path := filepath.Join(dir, id, tlsFiles(true).APICert)
	kept, err := pki.Hosts(path)
	if errors.Is(err, fs.ErrNotExist) && len(names) == 0 {
		return fmt.Errorf("there is no %s to take the node's host names from; give them with --san", path)
	} else if err != nil && len(names) == 0 {
		return err
	}
	return writeCertificates(dir, profile.Cluster, id, slices.Concat(kept, names))
}

// parseHosts checks and normalises host names and IP addresses.
func parseHosts(names []string) (hosts []string, err error) {
	for _, name := range names {
		host, _, err := splitAddress(net.JoinHostPort(strings.TrimSpace(name), "1"))
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a host name or an IP address", name)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// resolve decides whether the API uses TLS, and adds the endpoints' hosts to the names.
func (o Options) resolve(nodes []Node) (_ Options, err error) {
	o.TLS = o.TLS || slices.ContainsFunc(nodes, beyondLoopback)
	scheme := "http"
	if o.TLS {
		scheme = "https"
	}
	names, endpoints := slices.Clone(o.Names), []string(nil)
	for _, endpoint := range o.Endpoints {
		u, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || strings.Trim(u.Path, "/") != "" {
			return o, fmt.Errorf("the endpoint %.80q is not a URL such as %s://host:7400", endpoint, scheme)
		}
		if u.Scheme != scheme {
			return o, fmt.Errorf("the endpoint %.80q must start with %s://; the API uses TLS with --tls, or if a node is not on loopback", endpoint, scheme)
		}
		names, endpoints = append(names, u.Hostname()), append(endpoints, scheme+"://"+u.Host)
	}
	if len(endpoints) == 0 {
		for _, node := range nodes {
			endpoints = append(endpoints, scheme+"://"+node.API)
		}
	}
	o.Endpoints = endpoints
	o.Names, err = parseHosts(names)
	return o, err
}
