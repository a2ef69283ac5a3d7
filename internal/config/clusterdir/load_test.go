package clusterdir

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

const plainNode = `id: n1
api: 127.0.0.1:7400
peer: 127.0.0.1:7401
data_dir: data
key: node.key
trust: trust.json
ca: ca.pem
peer_cert: peer.pem
peer_key: peer.key
api_cert: api.pem
api_key: api.key
peers:
- {id: n1, api: "127.0.0.1:7400", peer: "127.0.0.1:7401"}
`

// withLine puts line first in plainNode, in place of any that has its key.
func withLine(line string) string {
	key, _, _ := strings.Cut(line, ":")
	rest := slices.DeleteFunc(strings.Split(plainNode, "\n"), func(l string) bool { return strings.HasPrefix(l, key+":") })
	return line + "\n" + strings.Join(rest, "\n")
}

func loadText(t *testing.T, dir, text string, overrides ...Override) (*NodeConfig, error) {
	t.Helper()
	path := filepath.Join(dir, "node.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadNodeConfig(path, overrides...)
}

func settingNamed(name string) Setting {
	settings := Settings()
	return settings[slices.IndexFunc(settings, func(s Setting) bool { return s.Name == name })]
}

func TestASettingMeansTheSameInTheFileAndInAnOverride(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(dir)
	for line, want := range map[string]string{ // a value, or "!" and a part of the error
		"agent_rate: 20k":            "20000",
		"agent_rate: 10,000":         "10000",
		"agent_rate: unlimited":      "4294967295",
		"agent_rate: 0.5":            `!"0.5" is not a whole number`,
		"agent_rate: 0100":           "!leading zero",
		"agent_rate: -1":             "!negative",
		"agent_rate: 5G":             "!limit of 4294967295",
		"agent_rate: 1GB":            "!not a whole number",
		"snapshot_bytes: 1GB":        "1000000000",
		"min_free_bytes: 64 mib":     "67108864",
		"trailing_bytes: 64M":        "!not a size",
		"request_timeout: 2 Minutes": "2m0s",
		"request_timeout: 5S":        "5s",
		"request_timeout: 5":         "!not a duration",
		"request_timeout: 1ms":       "!at least 5ms",
		"request_timeout: unlimited": "!too long",
		"api_tls: Yes":               "true",
		"api_tls: maybe":             "!true or false",
		"log_level: OFF":             "off",
		"log_level: warning":         `!did you mean "warn"`,
		"id: 007":                    "007",
		"api: 7400":                  "!HOST:PORT",
		"data_dir: 2024.10":          filepath.Join(dir, "2024.10"),
		"data_dir: ~/cain":           filepath.Join(home, "cain"),
		"key: ~root/key":             "!not expanded",
		"key: $HOME/key":             "!not expanded",
	} {
		name, value, _ := strings.Cut(line, ": ")
		setting := settingNamed(name)
		check := func(source, text string, overrides ...Override) {
			c, err := loadText(t, dir, text, overrides...)
			if words, refused := strings.CutPrefix(want, "!"); refused {
				if err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), source) {
					t.Errorf("%s: got %v, want %q from %s", line, err, words, source)
				}
			} else if err != nil {
				t.Errorf("%s: %v", line, err)
			} else if got := fmt.Sprint(reflect.ValueOf(*c).FieldByIndex(setting.field.Index)); got != want {
				t.Errorf("%s from %s: got %s, want %s", line, source, got, want)
			}
		}
		check("node.yaml:1: ", withLine(line))
		check(setting.Variable()+": ", plainNode, Override{setting, setting.Variable(), value})
	}
}

func TestMistakesInTheFileAreReportedWithTheirLines(t *testing.T) {
	for text, want := range map[string][]string{
		"Agent-Rate: 5\ntenant_rate: x\n" + plainNode:    {`:1: unknown field "Agent-Rate"; did you mean "agent_rate"?`, ":2: tenant_rate: "},
		plainNode + "---\nagent_rate: 5\n":               {":15: a second YAML document"},
		plainNode + "- {id: n2, apl: x}\n":               {`:14: peers: unknown field "apl"; did you mean "api"?`},
		plainNode + "- {id: n1}\n":                       {":14: peers: node n1 is listed twice"},
		withLine("data_dir: ~"):                          {":1: data_dir is missing or empty"},
		withLine("data_dir: caf\xe9"):                    {":1: data_dir: this line is not UTF-8"},
		withLine("agent_rate: [1]"):                      {":1: agent_rate: expected one value"},
		withLine("webhooks: https://example.com/secret"): {":1: webhooks: expected"},
	} {
		_, err := loadText(t, t.TempDir(), text)
		for _, words := range want {
			if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v, want %q", err, words)
			}
		}
	}
}

// A file that a plain YAML decoder reads as it was meant must keep that meaning.
func TestNodeConfigAgreesWithAPlainDecoder(t *testing.T) {
	texts := []string{"---\n" + plainNode + "...\n", "%YAML 1.2\n---\n" + plainNode, plainNode + "---\n", strings.ReplaceAll(plainNode, "\n", "\r\n"),
		string(must(yaml.YAMLToJSON([]byte(plainNode))))}
	for _, line := range []string{
		"# caf\xe9", "agent_rate:", "agent_rate: ~", "agent_rate: 0", "agent_rate: +5", "agent_rate: 0x1F", "agent_rate: 0o17", "agent_rate: 0b11",
		"agent_rate: 1_000", "agent_rate: 1e3", "agent_rate: 2.5e+3", "agent_rate: 100.0", "agent_rate: 007", "agent_rate: 0900", `agent_rate: "0100"`,
		"agent_rate: !!float 5", "agent_rate: &r 5\ntenant_rate: *r", "snapshot_bytes: 18446744073709551615", "<<: {agent_rate: 5}",
		"request_timeout: 1.500s", "request_timeout: .5s", "request_timeout: 7500us", "request_timeout: 0100ms", "request_timeout: 0s", "request_timeout:",
		"api_tls: True", "api_tls: !!bool true", "api_tls: null", `log_level: ""`, "log_level: off", "id: 1", "id: true",
		"data_dir: cafe\u0301", `data_dir: " a, b "`, "data_dir: ./~/x", "data_dir: >-\n  folded", "webhooks:", "webhooks: {}",
		"webhooks:\n  \"*\": https://example.com/a?b=c#d\n  x-team: http://localhost/",
	} {
		texts = append(texts, withLine(line))
	}
	for _, text := range texts {
		dir, want := t.TempDir(), NodeConfig{}
		if err := yaml.UnmarshalWithOptions([]byte(text), &want, yaml.Strict()); err != nil {
			t.Errorf("%.40q: the plain decoder: %v", text, err)
			continue
		}
		got, err := loadText(t, dir, text)
		if err != nil {
			t.Errorf("%.40q: %v", text, err)
			continue
		}
		if want.LogFormat = "text"; want.LogLevel == "" {
			want.LogLevel = "info"
		}
		want.UsualDataDirs = got.UsualDataDirs
		if len(want.Webhooks) == 0 {
			want.Webhooks = nil
		}
		if err := want.resolvePaths(dir, nil); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%.40q: got %+v, want %+v (%v)", text, *got, want, err)
		}
	}
}

func TestAFolderThatIsReallyCalledTildeIsKept(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	literal := filepath.Join(dir, "~", "cain")
	must(0, os.MkdirAll(literal, 0o700))
	if c := must(loadText(t, dir, withLine("data_dir: ~/cain"))); c.DataDir != literal {
		t.Errorf("data_dir = %s", c.DataDir)
	}
	must(0, os.Mkdir(filepath.Join(home, "cain"), 0o700))
	if _, err := loadText(t, dir, withLine("data_dir: ~/cain")); err == nil || !strings.Contains(err.Error(), "both exist") {
		t.Errorf("got %v", err)
	}
}
