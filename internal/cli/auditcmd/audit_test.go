package auditcmd

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/api"
)

func TestAFailedSaveLeavesTheOldFileAndNoOther(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken off")
	path := filepath.Join(dir, "export")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := save(nil, path, func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		return errors.Join(err, broken)
	})
	text, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); !errors.Is(err, broken) || string(text) != "old" || len(files) != 1 {
		t.Errorf("got %v, the text %q and the files %v", err, text, files)
	}
}

func TestStateFollowsOnlyItsOwnAction(t *testing.T) {
	event := func(kind api.EventType, id string) api.Record {
		return api.Record{Kind: api.KindExpiry, Events: []api.Event{{Type: kind, MissionID: "m", ID: id}}}
	}
	intent := api.Record{Kind: api.KindIntent, MissionID: "m", AuthorizationID: "a7"}
	for _, test := range []struct {
		want    string
		related []api.Record
	}{
		{"ADMITTED", []api.Record{event(api.EventAdmissionVoid, "a8")}},
		{"ADMISSION_VOID", []api.Record{event(api.EventAdmissionVoid, "a7")}},
		{"ADMISSION_EXPIRED", []api.Record{event(api.EventAdmissionExpired, "a7")}},
		{"DISPATCHED", []api.Record{intent, event(api.EventQuarantined, "a7")}},
		{"WRITTEN_OFF", []api.Record{intent, event(api.EventLeaseLapsed, "a7"), event(api.EventWrittenOff, "a7")}},
	} {
		s := explanation{Decision: api.JournalEntry{Index: 7, Record: api.Record{Verdict: api.Allow, MissionID: "m", AuthorizationID: "a7"}}}
		for _, r := range test.related {
			s.Related = append(s.Related, api.JournalEntry{Record: r})
		}
		if got := s.state(); got != test.want {
			t.Errorf("the state is %s, want %s", got, test.want)
		}
	}
}
