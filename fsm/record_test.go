package fsm

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Each field is set alone, so that one added to the record cannot be forgotten, and then with all before it.
func TestRecordsAreEncodedAsTheirTypeSays(t *testing.T) {
	all := api.Record{Result: noResult}
	for i := range reflect.TypeOf(all).NumField() {
		one := api.Record{Result: noResult}
		for _, r := range []*api.Record{&one, &all} {
			switch field := reflect.ValueOf(r).Elem().Field(i); field.Interface().(type) {
			case *contract.Signed:
				field.Set(reflect.ValueOf(&contract.Signed{Body: []byte(`{"a":1}`), Domain: "d", Key: "k", Sig: "s"}))
			default:
				setSomething(field)
			}
			var forecast []byte
			if r.Forecast != nil {
				forecast = cj1.MustMarshal(r.Forecast)
			}
			if got, want := appendRecord(nil, r, forecast), cj1.MustMarshal(r); !bytes.Equal(got, want) {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}
	}
}

func TestAnAdmissionsResultIsEncodedAsItsTypeSays(t *testing.T) {
	for _, lease := range []int64{0, 7} {
		got := admitResult(&api.Record{AuthorizationID: "a1", ForecastDigest: "d"}, lease)
		if want := cj1.MustMarshal(api.AdmitResult{AuthorizationID: "a1", ForecastDigest: "d", LeaseExpiresAt: lease}); !bytes.Equal(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func setSomething(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeOf(noResult):
		v.SetBytes([]byte(`{"r":1}`))
	case t.Kind() == reflect.String:
		v.SetString("a \"\x01\" \ufffd é")
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 2, 2))
		setSomething(v.Index(1))
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			setSomething(v.Field(i))
		}
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		value := reflect.New(t.Elem()).Elem()
		for _, key := range []string{"b", "a", "c"} {
			v.SetMapIndex(reflect.ValueOf(key), value)
			setSomething(value)
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(7)
	}
}
