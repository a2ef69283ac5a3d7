package hazard

import (
	"slices"
	"strings"
)

// A request is what is known of an HTTP request.
type request struct {
	method, url string
	bodies      []string
	uploads     bool
}

func (r *Reader) httpClient(c *command) {
	q := request{bodies: append(c.values("d", "data", "data-raw", "data-binary", "data-urlencode", "json", "F", "form", "post-data", "body-data", "raw"), c.Stdin)}
	files := c.values("T", "upload-file", "post-file", "body-file")
	var urls []string
	for _, o := range c.operands {
		switch {
		case in("http-methods", strings.ToLower(o.text)):
			q.method = o.text
		case in("http-valued-flags", o.after):
		case urls != nil && c.name != "curl" && c.name != "wget": // HTTPie's items
			if _, name, ok := strings.Cut(o.text, "@"); ok && !strings.Contains(o.text, "=") {
				files = append(files, name)
			} else if strings.Contains(o.text, "=") && !strings.Contains(o.text, "==") {
				q.bodies = append(q.bodies, o.text)
			}
		default:
			urls = append(urls, o.text)
		}
	}
	for _, body := range q.bodies {
		before, name, ok := strings.Cut(body, "@")
		// A request's own JSON is no upload.
		if ok && (strings.HasSuffix(before, "=") || before == "" && (!strings.HasSuffix(name, ".json") || isSecret(name))) {
			files = append(files, name)
		}
	}
	for _, method := range c.values("X", "request", "method") {
		q.method = method
	}
	if q.uploads = files != nil; q.method == "" && (q.uploads || len(q.bodies) > 1) && !c.has("G", "get") {
		q.method = "post"
	}
	for _, q.url = range urls[:min(len(urls), maxWords)] {
		r.request(q)
	}
}

// forgeAPI reads "gh api" and its like.
func (r *Reader) forgeAPI(c *command) {
	q := request{bodies: append(c.values("f", "F", "field", "raw-field"), c.Stdin)}
	if len(q.bodies) > 1 || c.has("input") {
		q.method = "post"
	}
	for _, method := range c.values("X", "method") {
		q.method = method
	}
	q.url = "forge/" + at(c.words("X", "method", "f", "F", "field", "raw-field", "H", "header", "q", "jq", "t", "template", "input", "hostname"), 1)
	r.request(q)
}

func (r *Reader) request(q request) {
	method, address := strings.ToLower(q.method), q.url
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	address, query, _ := strings.Cut(address, "?")
	authority, route, _ := strings.Cut(address, "/")
	host, port, _ := strings.Cut(strings.Replace(authority[strings.LastIndexByte(authority, '@')+1:], "[::1]", "localhost", 1), ":")
	store := in("store-ports", port)
	if store || slices.Contains(tokens(route), "sql") {
		for _, body := range append(q.bodies, strings.NewReplacer("+", " ", "%20", " ").Replace(strings.TrimPrefix(query, "query="))) {
			r.sql(body)
		}
	}
	local := in("local-hosts", host) || host == "" && port != "" || strings.HasSuffix(host, ".localhost")
	if !local || store {
		r.queryAction(query)
	}
	if method == "" || method == "get" || method == "head" || method == "options" || local && !store {
		return
	}
	segments := strings.Split(strings.Trim(route, "/"), "/")
	if len(segments) > 3 && segments[0] == "repos" {
		segments = segments[3:] // the owner's and the repository's names say nothing
	} else if len(segments) == 3 && segments[0] == "repos" {
		segments = segments[:1]
	}
	var words []string
	for _, word := range tokens(strings.Join(segments[max(0, len(segments)-maxWords):], "/")) {
		words = append(words, singular(word))
	}
	p := &phrase{verb: "update", context: append(words, "+remote"), breadth: one}
	for _, word := range words {
		if in("nouns", word) {
			p.object = word
		}
	}
	last := tokens(segments[len(segments)-1])
	switch {
	case method == "delete":
		if p.verb = "delete"; store && len(segments) == 1 {
			p.breadth = pick(isPattern(route) || route == "_all", all, many)
		}
	case slices.Contains(words, "graphql"):
		r.graphQL(q.bodies)
		return
	case q.uploads && !local:
		r.add(publishes, one)
		return
	case len(last) > 0 && in("verbs", last[0]) && !in("run", last[0]) && !in("nouns", last[0]):
		p.verb = last[0]
	case local || anyIn("http-reads", words):
		return
	case method == "post":
		p.verb = "create"
	}
	if !r.judge(p) && !in("look", p.verb) && !local {
		if method == "post" {
			r.add(publishes, one)
		} else {
			r.add(infrastructure, one)
		}
	}
}

// queryAction judges an API that takes its verb in the query, whatever the method.
func (r *Reader) queryAction(query string) {
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); in("action-flags", strings.ToLower(key)) {
			if p := readPhrase([]string{value}); p != nil && (in("destroy", p.verb) || in("remove", p.verb) || in("halt", p.verb)) {
				p.context = append(p.context, "+remote")
				r.judge(p)
			}
		}
	}
}

// grpcMethod judges a call by the method that ends its arguments, as in "shop.Admin/DeleteTenant".
func (r *Reader) grpcMethod(c *command) {
	method := at(c.Args, len(c.Args)-1)
	host, _, _ := strings.Cut(at(c.Args, len(c.Args)-2), ":")
	if p := readPhrase([]string{method[strings.LastIndexAny(method, "./")+1:]}); p != nil && host != "describe" && !in("local-hosts", host) {
		p.context = append(p.context, "+remote")
		r.judge(p)
	}
}

// graphQL judges each field that a mutation calls by its name.
func (r *Reader) graphQL(bodies []string) {
	for _, body := range bodies {
		_, body, _ = strings.Cut(body, "mutation")
		for piece := range strings.SplitSeq(body, "(") {
			start := len(piece)
			for start > 0 && isWordByte(piece[start-1]) {
				start--
			}
			if before := strings.TrimRight(piece[:start], " \t\n"); strings.HasSuffix(before, "{") || strings.HasSuffix(before, "}") || strings.HasSuffix(before, ":") || strings.HasSuffix(before, `\n`) {
				if p := readPhrase([]string{piece[start:]}); p != nil {
					p.context = append(p.context, "+remote")
					r.judge(p)
				}
			}
		}
	}
}
