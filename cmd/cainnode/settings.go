package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/config/clusterdir"
)

// choices adds to the help of the flags that take one of a few words.
var choices = map[string]string{"log_level": ": debug, info, warn, error or off", "log_format": ": text or json"}

// addSettings gives cmd --config and a flag for each scalar of node.yaml. It
// returns a function that reads the file, then the environment, then the flags.
func addSettings(cmd *cobra.Command) func() (*clusterdir.NodeConfig, error) {
	flags, settings := cmd.Flags(), clusterdir.Settings()
	flags.SortFlags = false
	path := flags.String("config", "", "the node's node.yaml `FILE` (CAIN_CONFIG)")
	for _, s := range settings {
		usage := fmt.Sprintf("%s in node.yaml%s (%s)", s.Name, choices[s.Name], s.Variable())
		flag := flags.VarPF(&settingValue{kind: s.Kind()}, s.Flag(), "", usage)
		if s.Kind() == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
	return func() (*clusterdir.NodeConfig, error) {
		file := cmp.Or(*path, os.Getenv("CAIN_CONFIG"))
		if file == "" {
			return nil, errors.New("--config is missing, and so is CAIN_CONFIG; 'cainctl cluster init' writes a node.yaml for each node")
		}
		var overrides []clusterdir.Override
		for _, s := range settings {
			if flag := flags.Lookup(s.Flag()); flag.Changed {
				overrides = append(overrides, clusterdir.Override{Setting: s, Source: "--" + s.Flag(), Value: flag.Value.String()})
			} else if value := os.Getenv(s.Variable()); value != "" {
				overrides = append(overrides, clusterdir.Override{Setting: s, Source: s.Variable(), Value: value})
			}
		}
		return clusterdir.LoadNodeConfig(file, overrides...)
	}
}

// A settingValue keeps a flag's text, to be read as its variable's would be.
type settingValue struct{ kind, text string }

func (v *settingValue) Type() string   { return v.kind }
func (v *settingValue) String() string { return v.text }

func (v *settingValue) Set(text string) error {
	v.text = text
	return nil
}
