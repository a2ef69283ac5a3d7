package fsm_test

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

func TestWhichArchivedRecordsStay(t *testing.T) {
	archived := fsm.Archived{Before: 10, Open: []int64{4}}
	record := func(kind api.Kind, tenant string) []byte {
		return fmt.Appendf(nil, `{"command":{"kind":"VERSION","tenant":""},"kind":%q,"tenant":%q}`, kind, tenant)
	}
	for _, kind := range api.Kinds() {
		stays := kind == api.KindVersion || kind == api.KindTombstone || kind == api.KindRules || kind == api.KindRestore
		if archived.Drops(9, record(kind, "dev")) == stays {
			t.Errorf("a %s stays: want %v", kind, stays)
		}
		if archived.Drops(10, record(kind, "dev")) || archived.Drops(4, record(kind, "dev")) || archived.Drops(9, record(kind, "")) {
			t.Errorf("a %s is dropped though it is recent, open or the cluster's", kind)
		}
	}
}

func TestRecordsAboutAnOpenActionStay(t *testing.T) {
	archived := fsm.Archived{Before: 10, Open: []int64{4}}
	for fields, stays := range map[string]bool{
		`"authorization_id":"a4"`:             true,
		`"events":[{"id":"a3"},{"id":"a4"}]`:  true,
		`"authorization_id":"a41"`:            false,
		`"command":{"authorization_id":"a4"}`: false,
	} {
		if archived.Drops(9, []byte(`{`+fields+`,"kind":"EXPIRY","tenant":"dev"}`)) == stays {
			t.Errorf("a record with %s stays: want %v", fields, stays)
		}
	}
}
