// Compose manages the cluster of docker-compose.yml, for 'make up', 'make gateway',
// 'make down' and 'make destroy'. It runs in the repository's root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Both Compose programs use a name of this form unchanged.
var projectName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "compose:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var p project
	compose := flag.String("compose", "docker compose", "the Compose command")
	flag.StringVar(&p.name, "project", "cain", "the Compose project")
	flag.StringVar(&p.image, "image", "cain:local", "the nodes' image")
	flag.StringVar(&p.dir, "dir", "", "the folder for the profile and the clients' keys")
	nodes := flag.Int("nodes", 0, "how many nodes a new cluster has: 3 or 5")
	port := flag.Int("port", 0, "the first of a new cluster's ports")
	gatewayPort := flag.Int("gateway-port", 0, "the model gateway's port")
	flag.Parse()
	if p.command = strings.Fields(*compose); len(p.command) == 0 {
		return errors.New("COMPOSE is empty")
	}
	if !projectName.MatchString(p.name) {
		return fmt.Errorf("PROJECT %q is not a name: use a-z, 0-9, '_' and '-'", p.name)
	}
	var err error
	if p.dir == "" {
		// The keys are kept outside any checkout, away from where agents work.
		p.dir, err = os.UserConfigDir()
		p.dir = filepath.Join(p.dir, "cain", "compose", p.name)
	} else {
		p.dir, err = filepath.Abs(p.dir)
	}
	if err != nil {
		return err
	}
	switch flag.Arg(0) {
	case "up":
		return p.up(ctx, *nodes, *port)
	case "gateway":
		return p.gateway(ctx, *gatewayPort)
	case "down":
		return p.down()
	case "destroy":
		return p.destroy()
	}
	return errors.New("the command must be up, gateway, down or destroy")
}
