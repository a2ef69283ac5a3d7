package hazard

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
)

// An argument is a value in a tool's input. Its key is in lower case, without separators.
type argument struct {
	key, text string
	top       bool
}

// flatten lists the scalar values of decoded JSON, in a fixed order.
func flatten(key string, value any, depth int, to []argument) []argument {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			to = flatten(strings.Join(tokens(name), ""), value[name], depth+1, to)
		}
	case []any:
		for _, item := range value {
			to = flatten(key, item, depth, to)
		}
	case string:
		to = append(to, argument{key, value, depth == 1})
	case bool:
		to = append(to, argument{key, map[bool]string{true: "true", false: "false"}[value], depth == 1})
	case float64:
		to = append(to, argument{key: key, top: depth == 1})
	}
	return to
}

// Tool reads a call of "mcp:SERVER/TOOL" or "tool:HOST/NAME", whose input is JSON.
func (r *Reader) Tool(resource, input string) {
	scheme, rest, _ := strings.Cut(resource, ":")
	server, name, ok := strings.Cut(rest, "/")
	if !ok {
		server, name = "", rest
	}
	name = strings.ReplaceAll(name, "%2F", "/")
	if scheme == "tool" && in("text-tools", strings.Join(tokens(name), "")) {
		return
	}
	var decoded any
	_ = json.Unmarshal([]byte(input), &decoded) // without arguments, the name is still read
	arguments := flatten("", decoded, 0, nil)
	if !r.afford(argumentCost * len(arguments)) {
		return
	}

	names, facts := []string{name}, append(kinds(serviceName(server), append(tokens(server), tokens(name)...)), "+remote")
	if anyIn("local-servers", tokens(server)) {
		facts = append(facts, "+local")
	}
	// A server's name may say what its tools leave out, as in cron/add_job.
	for _, word := range tokens(server) {
		if in("server-nouns", word) {
			facts = append(facts, word)
		}
	}
	breadth, count := one, map[string]int{}
	var q request
	for _, a := range arguments {
		on := a.text != "" && !in("false", strings.ToLower(a.text))
		switch count[a.key]++; {
		case in("dry-keys", a.key) && a.top && on:
			return
		case a.key == "method" && in("http-methods", strings.ToLower(a.text)):
			q.method = a.text
		case in("action-keys", a.key) && a.top && subcommand(a.text) != "":
			names = append(names, a.text)
		case a.key == "force" && on:
			facts = append(facts, "+force")
		case in("removal-keys", a.key) && a.text == "true":
			facts = append(facts, "+removes")
		case in("reveal-keys", a.key) && a.text == "true":
			r.add(reveals, one)
		case in("recipient-keys", a.key) && on:
			facts = append(facts, "+recipients")
		case a.key == "status" && in("published", strings.ToLower(a.text)), in("published", a.key) && a.key != "public" && a.text == "true":
			facts = append(facts, "+published")
		case in("schedule-keys", a.key):
			facts = append(facts, "schedule")
		case a.top && (in("access-keys", a.key) || a.key == "private" && !on || a.key == "public" && on):
			facts = append(facts, "+access")
		case in("everything", a.key) && on:
			breadth = all
		case breadth == one && (a.key == "recursive" && on || a.top && count[a.key] > 1):
			breadth = many
		case in("environment-keys", a.key) && anyIn("production", tokens(a.text)),
			(in("job-keys", a.key) || a.key == "name" && anyIn("jobs", tokens(name))) && isReleaseJob(a.text):
			facts = append(facts, "+production")
		}
		if in("url-keys", a.key) {
			q.url = a.text
		}
	}
	p := readPhrase(names)
	if len(names) > 1 && (p == nil || !in("destroy", p.verb)) {
		// The argument says what a tool such as "manage_users" does.
		if byAction := readPhrase([]string{names[1]}); byAction != nil {
			for _, word := range tokens(name) {
				if byAction.context = append(byAction.context, singular(word)); byAction.object == "" && in("nouns", singular(word)) {
					byAction.object = singular(word)
				}
			}
			p = byAction
		}
	}
	if p == nil {
		p = &phrase{verb: "run", breadth: one}
		for _, word := range tokens(name) {
			p.context = append(p.context, singular(word))
		}
	}
	if p.context = append(p.context, slices.Compact(slices.Sorted(slices.Values(facts)))...); rank(breadth) > rank(p.breadth) {
		p.breadth = breadth
	}
	if scheme != "tool" || !in("file-tools", strings.Join(tokens(name), "")) {
		r.judge(p)
	}
	if q.method != "" {
		r.request(q)
	}
	r.toolArguments(p, arguments)
}

// serviceName turns a server's name such as "render-mcp" into "render".
func serviceName(server string) string {
	return strings.Join(slices.DeleteFunc(tokens(server), func(word string) bool { return word == "mcp" || word == "server" }), "-")
}

// isReleaseJob reports whether a job's name says that users would notice it.
func isReleaseJob(name string) bool {
	words := tokens(name)
	return anyIn("production", words) || anyIn("deploy", words) || anyIn("publish", words)
}

// toolArguments reads the SQL, commands, code and paths among a tool's arguments.
func (r *Reader) toolArguments(p *phrase, arguments []argument) {
	var command []string
	prose := in("text-verbs", p.verb) || slices.Contains(p.context, "docs")
	// A tool for a database or a terminal may call its one input anything.
	takesSQL, takesCommand := slices.Contains(p.context, "+data"), anyIn("terminals", p.context)
	for _, a := range arguments {
		switch {
		case !prose && (in("sql-arguments", a.key) || strings.Contains(a.key, "sql") || takesSQL && a.top && in("input-keys", a.key)):
			if r.sql(a.text); strings.HasPrefix(strings.TrimSpace(a.text), "mutation") {
				r.graphQL([]string{a.text})
			}
		case !prose && (in("command-keys", a.key) || takesCommand && in("input-keys", a.key)) && !r.sql(a.text):
			command = append(command, a.text)
		case a.key == "out" && slices.Contains(p.context, "aggregate"): // MongoDB's $out replaces a collection
			r.add(destroys, many)
		case a.key == "code" && in("run", p.verb):
			r.nested(true, func() { r.code(a.text, nil) })
		case in("path-keys", a.key) && !in("naming-verbs", p.verb) && !anyIn("naming-verbs", p.context):
			how := forecast.AccessRead
			if (in("change", p.verb) || in("destroy", p.verb) || in("remove", p.verb)) && !in("source-keys", a.key) {
				how = forecast.AccessWrite
			}
			r.eachPath(nil, a.text, func(full string) { r.File(full, how) })
		}
	}
	takesArguments := command != nil || slices.Contains(p.context, "command") || slices.Contains(p.context, "cli")
	for _, a := range arguments {
		if takesArguments && (a.key == "args" || a.key == "arguments") {
			command = append(command, a.text)
		}
	}
	if command == nil {
		return
	}
	line := strings.Join(command, " ")
	r.shell(line, true)
	// A tool named after a program may be given only that program's arguments.
	for _, word := range p.context[:min(len(p.context), maxWords)] {
		if (word == "git" || in("active-programs", word)) && !strings.HasPrefix(line, word) {
			r.shell(word+" "+line, true)
			break
		}
	}
}
