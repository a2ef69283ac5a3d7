package client_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/signing/cj1"
)

func profileDir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	files["trust.json"] = string(cj1.MustMarshal(firstRoster))
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestProfileTrustsItsCA(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeReply(w, api.Success([]byte(`{"name":"dev"}`)))
	}))
	defer server.Close()
	profile := must(client.LoadProfile(profileDir(t, map[string]string{
		"profile.json": fmt.Sprintf("\uFEFF{\"endpoints\":[%q],\r\n\"cluster\":\"test\",\"tenant\":\"dev\",\"ca\":\"ca.pem\"}", server.URL+"/"),
		"ca.pem":       string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	})))
	if tenant, err := must(client.New(profile.Config(signer("agent")))).Tenant(t.Context()); err != nil || tenant.Name != "dev" {
		t.Errorf("got %+v, %v", tenant, err)
	}
	if _, err := profile.Signer("../ca.pem", nil); err == nil || !strings.Contains(err.Error(), "not an identity's name") {
		t.Errorf("a path as a name: %v", err)
	}
}

func TestProfileErrorsNameTheCause(t *testing.T) {
	for text, words := range map[string]string{
		`{"cluster":"other"}`:                  "for the cluster test",
		`{"cluster":"test","endpoint":"x"}`:    "unknown field",
		`{"cluster":"test","ca":"trust.json"}`: "no PEM certificate",
	} {
		if _, err := client.LoadProfile(profileDir(t, map[string]string{"profile.json": text})); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", text, err, words)
		}
	}
}
