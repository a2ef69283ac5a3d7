package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// nodeUser and nodeFolder are the Dockerfile's.
	nodeUser   = 65532
	nodeFolder = "/var/lib/cain"

	projectLabel = "label=com.docker.compose.project="
	serviceLabel = "label=com.docker.compose.service="
	topologyFile = "compose.json"
)

// A project is one cluster: its containers and volumes, and the clients' folder.
type project struct {
	command          []string
	name, image, dir string
	topology         topology
	gatewayPort      int
}

// A topology is the node count and ports that the cluster was created with. Its file also
// marks the folder as one that destroy may delete.
type topology struct {
	Project   string `json:"project"`
	Nodes     int    `json:"nodes"`
	FirstPort int    `json:"first_port"`
}

func (s topology) ids() (ids []string) {
	for i := range s.Nodes {
		ids = append(ids, fmt.Sprintf("n%d", i+1))
	}
	return ids
}

// loadTopology leaves the topology zero if the folder is absent or empty.
func (p *project) loadTopology() error {
	entries, err := os.ReadDir(p.dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(p.dir, topologyFile))
	if err == nil {
		err = json.Unmarshal(text, &p.topology)
	}
	if err != nil {
		return fmt.Errorf("%s is neither empty nor from 'make up'; choose another CLUSTER_DIR: %w", p.dir, err)
	}
	if p.topology.Project != p.name {
		return fmt.Errorf("%s belongs to PROJECT=%s", p.dir, p.topology.Project)
	}
	return nil
}

// down stops the gateway first, so that it has nodes to report its last calls to.
func (p *project) down(flags ...string) error {
	if err := p.compose("stop", gatewayService); err != nil {
		return err
	}
	return p.compose(append([]string{"--profile", "five", "--profile", gatewayService, "down"}, flags...)...)
}

func (p *project) destroy() error {
	if err := p.loadTopology(); err != nil {
		return err
	}
	if err := p.down("--volumes", "--timeout", "0"); err != nil {
		return err
	}
	return os.RemoveAll(p.dir)
}

func (p *project) compose(args ...string) error {
	cmd := exec.Command(p.command[0], slices.Concat(p.command[1:], []string{"--project-name", p.name}, args)...)
	cmd.Env = append(os.Environ(), "CAIN_IMAGE="+p.image)
	for i := range p.topology.Nodes {
		cmd.Env = append(cmd.Env, fmt.Sprintf("CAIN_N%d_PORT=%d", i+1, p.topology.FirstPort+i))
	}
	if p.gatewayPort != 0 {
		cmd.Env = append(cmd.Env, fmt.Sprint("CAIN_GATEWAY_PORT=", p.gatewayPort))
	}
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// containers lists the project's containers that pass each of Docker's filters.
func (p *project) containers(filters ...string) ([]string, error) {
	args := []string{"ps", "--all", "--quiet", "--filter", projectLabel + p.name}
	for _, filter := range filters {
		args = append(args, "--filter", filter)
	}
	return docker(nil, args...)
}

func (p *project) container(id string) (string, error) {
	found, err := p.containers(serviceLabel + id)
	if err != nil {
		return "", err
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%s has %d containers instead of one", id, len(found))
	}
	return found[0], nil
}

func (p *project) volumes() ([]string, error) {
	return docker(nil, "volume", "ls", "--quiet", "--filter", projectLabel+p.name)
}

// moveToVolume moves the folder of a node, or the gateway's, into its volume. Unlike a bind mount, this gives
// the files the container's user whoever runs it. No copy stays behind, since a
// second use of the bootstrap marker would let a wiped node vote again.
func (p *project) moveToVolume(id string) error {
	container, err := p.container(id)
	if err != nil {
		return err
	}
	folder := filepath.Join(p.dir, id)
	archive, err := pack(os.DirFS(folder))
	if err != nil {
		return err
	}
	if _, err := docker(archive, "cp", "-", container+":"+nodeFolder); err != nil {
		return err
	}
	return os.RemoveAll(folder)
}

// pack returns a tar archive of folder in which nodeUser owns everything.
func pack(folder fs.FS) (io.Reader, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		header := tar.Header{Name: path, Typeflag: tar.TypeDir, Mode: 0o700, Uid: nodeUser, Gid: nodeUser}
		var content []byte
		if !entry.IsDir() {
			if content, err = fs.ReadFile(folder, path); err != nil {
				return err
			}
			header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o600, int64(len(content))
		}
		if err := w.WriteHeader(&header); err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	})
	return &archive, errors.Join(err, w.Close())
}

// docker runs docker, and returns its output split at white space.
func docker(stdin io.Reader, args ...string) ([]string, error) {
	cmd := exec.Command("docker", args...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.Fields(string(out)), nil
}
