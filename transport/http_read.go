package transport

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

const maxTokenBytes = 4096

func (s server) read(r *http.Request, route api.Route) api.Reply {
	token, refusal := bearerToken(r)
	if refusal != nil {
		return *refusal
	}
	q, err := parseQuery(r, route)
	if err != nil {
		return api.Refusalf(api.CodeMalformed, "%v", err)
	}
	return s.node.Read(r.Context(), token, q)
}

func (s server) status(r *http.Request) api.Reply {
	token, refusal := bearerToken(r)
	if refusal != nil {
		return *refusal
	}
	return s.node.Status(r.Context(), token)
}

func bearerToken(r *http.Request) (token contract.Signed, refusal *api.Reply) {
	scheme, encoded, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") && len(encoded) <= maxTokenBytes {
		text, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(encoded))
		if err == nil && cj1.Unmarshal(text, &token) == nil && len(token.Body) > 0 {
			return token, nil
		}
	}
	return token, refuse(api.CodeTokenInvalid, `a read needs "Authorization: Bearer " and the unpadded base64url of a signed read token's JSON`)
}

// parseQuery refuses unknown parameters: a misspelt filter would otherwise be ignored, and
// the unfiltered result would look like the answer.
func parseQuery(r *http.Request, route api.Route) (api.Query, error) {
	q := api.Query{Route: route, Mission: r.PathValue("mission"), ID: r.PathValue("id")}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return q, errors.New("the URL's parameters are not properly encoded")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(values[name]) > 1 {
			return q, fmt.Errorf("the parameter %.80q is repeated", name)
		}
		switch value := values.Get(name); {
		case name == "mission" && q.Mission == "":
			q.Mission = value
		case name == "status":
			q.Status = strings.ToUpper(value)
		case name == "after":
			q.After = value
		case name == "limit":
			q.Limit, err = parseRange(name, value, 1, api.MaxPageSize)
		case name == "wait_ms":
			var wait int
			wait, err = parseRange(name, value, 0, api.MaxWaitMS)
			q.WaitMS = int64(wait)
		default:
			err = fmt.Errorf("the parameter %.80q is unknown here; reads take status, after, limit, wait_ms, and mission where the path has none", name)
		}
		if err != nil {
			return q, err
		}
	}
	return q, nil
}

func parseRange(name, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}
