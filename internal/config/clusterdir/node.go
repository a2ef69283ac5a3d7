package clusterdir

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
)

// A Node is a member, with the HOST:PORT at which clients and peers reach it.
type Node struct {
	ID   string `yaml:"id"`
	API  string `yaml:"api"`
	Peer string `yaml:"peer"`
}

// ParseNode reads ID=HOST:PORT. PORT serves the API, and PORT+1 the peers.
func ParseNode(spec string) (Node, error) {
	id, address, ok := strings.Cut(strings.TrimSpace(spec), "=")
	if !ok {
		return Node{}, fmt.Errorf("node %.80q is not ID=HOST:PORT, such as n1=127.0.0.1:7400", spec)
	}
	host, port, err := splitAddress(address)
	if err != nil {
		return Node{}, fmt.Errorf("node %.80q: %w", id, err)
	}
	node := Node{ID: id, API: net.JoinHostPort(host, strconv.Itoa(port)), Peer: net.JoinHostPort(host, strconv.Itoa(port+1))}
	return node, checkNodes([]Node{node})
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(strings.ToLower(address))
	if err != nil {
		return "", 0, fmt.Errorf("%.80q is not HOST:PORT", address)
	}
	if port, err = strconv.Atoi(digits); err != nil || port < 1 || port > 65535 {
		return "", 0, fmt.Errorf("the port of %.80q is not between 1 and 65535", address)
	}
	ip, notIP := netip.ParseAddr(host)
	if host == "" || ip.IsUnspecified() || (notIP != nil && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "") {
		return "", 0, fmt.Errorf("%.80q has no host name or address that others could reach", address)
	}
	if notIP == nil {
		host = ip.Unmap().String()
	}
	return host, port, nil
}

func checkNodes(nodes []Node) error {
	if len(nodes) == 0 {
		return errors.New("there are no nodes")
	}
	ids, owners := map[string]bool{}, map[string]string{}
	for _, node := range nodes {
		if !contract.ValidName(node.ID) {
			return fmt.Errorf("the node id %.80q is not a name: use a-z, 0-9, '.', '_' and '-'", node.ID)
		}
		if ids[node.ID] {
			return fmt.Errorf("node %s is listed twice", node.ID)
		}
		ids[node.ID] = true
		for _, address := range []string{node.API, node.Peer} {
			host, port, err := splitAddress(address)
			if err != nil {
				return fmt.Errorf("node %s: %w", node.ID, err)
			}
			if host == "localhost" {
				host = "127.0.0.1"
			}
			socket := net.JoinHostPort(host, strconv.Itoa(port))
			if owner, taken := owners[socket]; taken {
				return fmt.Errorf("nodes %s and %s both need %s; a node takes PORT and PORT+1, so keep ports on one host two apart", owner, node.ID, address)
			}
			owners[socket] = node.ID
		}
	}
	return nil
}
