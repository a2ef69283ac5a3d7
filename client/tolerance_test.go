package client_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

func TestUnknownFieldsAreIgnoredAndUnknownCodesRefuse(t *testing.T) {
	t.Parallel()
	newer := newNode(t, func(r api.Request) api.Reply {
		record := intent(r)
		record.Result = []byte(`{"authorization_id":"a1","novel":1}`)
		return certified(record, roster)
	}, func(r api.Request) api.Reply {
		record := intent(r)
		record.Kind, record.Code = api.KindDecision, "NOVEL"
		return certified(record, roster)
	})
	newer.mux.HandleFunc("GET /fabric/missions/m", func(w http.ResponseWriter, _ *http.Request) {
		must(w.Write(cj1.MustMarshal(json.RawMessage(`{"ok":true,"code":"OK","novel":1,"result":{"seq":7,"novel":1}}`))))
	})
	c := clientOf(newer)
	if id, seq := must(c.Invoke(t.Context(), listFiles, nil)).Result.AuthorizationID, must(c.Mission(t.Context(), "m")).Seq; id != "a1" || seq != 7 {
		t.Errorf("got %q and %d", id, seq)
	}
	_, err := c.Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, "NOVEL")
}
