package resource

import "testing"

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		"HTTPS://user:pw@Example.COM.:443/a/./b/../c/?q=1#x": "net:example.com/a/c",
		"http://example.com:0443":                            "net:example.com:443",
		"http://[::1]:80/":                                   "net:[::1]",
		"https://example.com/a%20b":                          "net:example.com/a%20b",
		"https://example.com/a/%2e%2e/b":                     "",
		"https://example.com/a//../b":                        "",
		`https://evil.test\@example.com/`:                    "",
		"http://2130706433/":                                 "",
		"https://bücher.example/":                            "",
		"file:///etc/passwd":                                 "",
		"example.com/a":                                      "",
	} {
		if got, err := URL(address); got != want || (err != nil) != (want == "") {
			t.Errorf("URL(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestNamesThatWouldChangeTheResourceAreRefused(t *testing.T) {
	for _, tool := range []string{"", "..", "/a", "a/", "a//b", "a/./b", "b/../a", "a\nb"} {
		if got, err := Tool("server", tool); err == nil {
			t.Errorf("Tool(%q) = %q", tool, got)
		}
	}
	if got, err := File("", "notes.txt"); err == nil {
		t.Errorf("a relative path with no folder gave %q", got)
	}
}
