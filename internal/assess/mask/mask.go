// Package mask finds credentials in text: well-known token formats, values of
// flags, assignments, headers and JSON members whose name suggests a secret, passwords
// in URLs, and private key blocks. A secret with no such sign is not found.
package mask

import (
	"slices"
	"strings"
)

// A Span is a range of byte offsets, End excluded.
type Span struct{ Start, End int }

// Find returns the credentials in text, in order and without overlaps.
func Find(text string) []Span {
	s := scanner{text: text}
	for s.at < len(text) {
		if !wordByte(text[s.at]) {
			if strings.IndexByte(";|&", text[s.at]) >= 0 || text[s.at] == '\n' && !strings.HasSuffix(text[:s.at], `\`) {
				s.passwordFlag = "" // it belonged to the command that ends here
			}
			s.at++
			continue
		}
		start := s.at
		s.at = s.skip(start, wordByte)
		s.word(start, text[start:s.at])
	}
	return s.spans
}

var (
	secretEndings = []string{
		"password", "passwd", "passphrase", "secret", "token", "apikey", "credential", "credentials",
		"authorization", "cookie", "accesskey", "secretkey", "privatekey", "_key", "-key", ".key", "secret_key_base",
	}
	secretWords   = []string{"pass", "pwd", "pw", "auth", "pat", "sig", "signature", "bearer", "jwt", "secret-string"}
	tokenPrefixes = []string{
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_",
		"xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "AKIA", "ASIA", "AIza", "ya29.", "npm_", "pypi-", "hf_",
		"hvs.", "dckr_pat_", "dop_v1_", "whsec_", "SG.", "eyJ", "AGE-SECRET-KEY-",
	}
	// passwordFlags gives the short flag that takes a password after each word.
	passwordFlags = map[string]string{
		"mysql": "-p", "mysqldump": "-p", "mysqladmin": "-p", "mariadb": "-p", "mongosh": "-p", "mongo": "-p",
		"sshpass": "-p", "login": "-p", "redis-cli": "-a", "zip": "-P", "unzip": "-P", "7z": "-p", "sqlcmd": "-P",
	}
)

// SecretName reports whether a flag, variable, header or member of this name holds a credential.
func SecretName(name string) bool {
	if len(name) < 2 || name == "PWD" {
		return false
	}
	for _, ending := range secretEndings {
		if hasSuffixFold(name, ending) {
			return true
		}
	}
	for _, word := range secretWords {
		if before := len(name) - len(word); hasSuffixFold(name, word) && (before == 0 || name[before-1] == '_' || name[before-1] == '-') {
			return true
		}
	}
	return false
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && s[len(s)-1]|0x20 == suffix[len(suffix)-1] && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

func isToken(word string) bool {
	const minRandom = 16
	return len(word) > minRandom && slices.ContainsFunc(tokenPrefixes, func(prefix string) bool {
		// A random string has a digit or a capital; "npm_config_cache_dir" has neither.
		return strings.HasPrefix(word, prefix) && len(word) >= len(prefix)+minRandom &&
			strings.ContainsFunc(word[len(prefix):], func(r rune) bool { return r >= '0' && r <= 'Z' })
	})
}

// hasCredential finds one of CAIN's own, even behind a short flag or a "%20". No ordinary name has so long a run of base32.
func hasCredential(word string) bool {
	const minEncoded = 48
	for {
		_, rest, found := strings.Cut(word, "cain_")
		if !found || len(rest) < minEncoded {
			return false
		}
		if strings.Trim(rest[:minEncoded], "abcdefghijklmnopqrstuvwxyz234567") == "" {
			return true
		}
		word = rest
	}
}

type scanner struct {
	text         string
	at           int
	spans        []Span
	passwordFlag string
	curl         bool // the text has named curl, whose -u may be combined with other short flags
}

func wordByte(c byte) bool { return alphanumeric(c) || c == '_' || c == '-' || c == '.' }
func base64Byte(c byte) bool {
	return alphanumeric(c) || c == '+' || c == '/' || c == '='
}
func alphanumeric(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' }
func blank(c byte) bool        { return c == ' ' || c == '\t' }
func bareByte(c byte) bool     { return c > ' ' && strings.IndexByte("\"'`;|&<>()", c) < 0 }

func (s *scanner) skip(i int, while func(byte) bool) int {
	for i < len(s.text) && while(s.text[i]) {
		i++
	}
	return i
}

func (s *scanner) has(i int, prefix string) bool { return strings.HasPrefix(s.text[i:], prefix) }

func (s *scanner) add(found Span) {
	if found.Start < found.End {
		s.spans = append(s.spans, found)
		s.at = max(s.at, found.End)
	}
}

// word looks at one run of word bytes, which ends at s.at.
func (s *scanner) word(start int, word string) {
	next := s.skip(s.at, blank)
	switch {
	case isToken(word), hasCredential(word):
		s.add(Span{start, s.at})
	case s.has(s.at, "://"):
		s.userinfo(s.at + len("://"))
	case len(word) > len("bot0") && strings.TrimRight(word, "0123456789") == "bot" && s.has(s.at, ":"): // a chat bot's token, in a URL
		s.add(Span{start, s.skip(s.at+1, wordByte)})
	case word == "hooks.slack.com" && s.has(s.at, "/services/"):
		s.add(s.value(s.at + len("/services/")))
	case strings.HasPrefix(word, "KEY-----") && strings.HasSuffix(s.text[:start], "PRIVATE "),
		strings.HasPrefix(word, "BLOCK-----") && strings.HasSuffix(s.text[:start], "PRIVATE KEY "):
		s.at = start + strings.IndexByte(word, '-') + len("-----")
		s.keyBlock()
	case word == "Bearer" && next > s.at:
		s.add(s.value(next))
	case word == "-u" || word == "--user" || word == "--proxy-user":
		s.userPassword(next)
	case s.curl && len(word) > 2 && word[0] == '-' && word[1] != '-' && strings.Contains(word, "u"):
		// "-su USER:PASSWORD" or "-uUSER:PASSWORD"
		if s.has(s.at, ":") {
			next = start
		}
		s.userPassword(next)
	case s.passwordFlag != "" && strings.HasPrefix(word, s.passwordFlag):
		if s.passwordFlag = ""; len(word) > 2 {
			next = start + 2
		}
		if !s.has(next, "-") {
			s.add(s.value(next))
		}
	case SecretName(word), word == "key" && start > 0 && (s.text[start-1] == '?' || s.text[start-1] == '&'):
		s.named(word)
	default:
		s.curl = s.curl || word == "curl"
		if flag, ok := passwordFlags[word]; ok {
			s.passwordFlag = flag
		}
	}
}

// named finds the value after a name that suggests a secret.
func (s *scanner) named(name string) {
	i := s.at
	for _, quote := range []string{`\"`, `"`, `'`} {
		if s.has(i, quote) {
			i += len(quote)
			break
		}
	}
	next := s.skip(i, blank)
	switch {
	case s.has(next, "=="), s.has(next, "::"):
	case s.has(i, "="):
		s.add(s.value(i + 1))
	case s.has(next, ":="):
		s.add(s.value(s.skip(next+2, blank)))
	case s.has(next, ":") && i == s.at && (hasSuffixFold(name, "authorization") || hasSuffixFold(name, "cookie")):
		s.header(s.skip(next+1, blank))
	case s.has(next, "="), s.has(next, ":"):
		s.add(s.value(s.skip(next+1, blank)))
	case i == s.at && next > i && !s.has(next, "-") && (name[0] == '-' || strings.Contains(name, "_") && name == strings.ToLower(name)):
		s.add(s.value(next))
	}
}

// value returns the quoted or bare value at i, without its quotes.
func (s *scanner) value(i int) Span {
	for _, quote := range []string{`\"`, `"`, `'`} {
		if !s.has(i, quote) {
			continue
		}
		start := i + len(quote)
		end := start
		for end < len(s.text) && !s.has(end, quote) {
			if quote == `"` && s.text[end] == '\\' {
				end++
			}
			end++
		}
		return Span{start, min(end, len(s.text))}
	}
	if s.has(i, "{") || s.has(i, "[") {
		return Span{} // a structure, whose members have names of their own
	}
	end := i
	for end < len(s.text) && bareByte(s.text[end]) {
		if s.text[end] == '\\' && !s.has(end+1, `"`) {
			end++
		}
		end++
	}
	return Span{i, min(end, len(s.text))}
}

// header masks the rest of a header, except for a scheme such as "Basic".
func (s *scanner) header(i int) {
	end := s.skip(i, alphanumeric)
	if slices.Contains([]string{"bearer", "basic", "token", "digest", "apikey"}, strings.ToLower(s.text[i:end])) {
		i = s.skip(end, blank)
	}
	if end = s.skip(i, func(c byte) bool { return c >= ' ' && c != '"' && c != '\'' && c != '\\' }); end == i {
		s.add(s.value(i))
		return
	}
	s.add(Span{i, end})
}

// userinfo masks the password of a URL, or a user name that is long enough to be a token.
func (s *scanner) userinfo(i int) {
	authority := s.text[i:s.skip(i, func(c byte) bool { return c > ' ' && c != '/' && c != '"' && c != '\'' })]
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return
	}
	user, _, hasPassword := strings.Cut(authority[:at], ":")
	if len(user) >= 20 {
		s.add(Span{i, i + at})
	} else if hasPassword {
		s.add(Span{i + len(user) + 1, i + at})
	}
}

func (s *scanner) userPassword(i int) {
	if s.has(i, "=") {
		i++
	}
	// A value without a colon is scanned again word by word, so look only a little way ahead.
	near := scanner{text: s.text[:min(len(s.text), i+256)]}
	v := near.value(i)
	user, password, ok := strings.Cut(s.text[v.Start:v.End], ":")
	switch {
	case !ok || strings.HasPrefix(password, "//"):
	case password == "":
		s.add(v) // a key used as the user name
	default:
		s.add(Span{v.Start + len(user) + 1, v.End})
	}
}

// keyBlock masks the base64 lines of a private key, one by one, so that text
// which merely follows a header stays visible.
func (s *scanner) keyBlock() {
	const minLine = 16
	for {
		start := s.gap(s.at)
		end := s.skip(start, base64Byte)
		switch {
		case s.has(start, "Proc-Type:") || s.has(start, "DEK-Info:"):
			s.at = s.skip(start, func(c byte) bool { return c >= ' ' && c != '\\' })
		case end-start >= minLine || end > start && s.has(s.gap(end), "-----END"):
			s.add(Span{start, end})
		default:
			return
		}
	}
}

// gap skips white space, and line ends as JSON writes them.
func (s *scanner) gap(i int) int {
	for {
		i = s.skip(i, func(c byte) bool { return c <= ' ' })
		if !s.has(i, `\n`) && !s.has(i, `\r`) {
			return i
		}
		i += 2
	}
}
