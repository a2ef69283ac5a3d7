package table

import (
	"regexp"
	"testing"
)

func TestEveryEntryParses(t *testing.T) {
	top, err := index(files())
	if err != nil {
		t.Fatal(err)
	}
	var check func(path string, c *Command)
	check = func(path string, c *Command) {
		if c.entry != nil {
			if _, err := parseRule(c.entry.text); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		if c.subs == nil {
			return
		}
		if err := c.subs.index(); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		for name, sub := range c.subs.byName {
			check(path+" "+name, sub)
		}
	}
	for name, program := range top.byName {
		if program.entry == nil {
			t.Errorf("%s has subcommands but no entry of its own", name)
		}
		check(name, program)
	}
	t.Logf("%d program names", len(top.byName))
}

func TestInvalidEntriesAreRefused(t *testing.T) {
	for _, rule := range []string{"wirte", "-o=output", "-o{write", "{write}", "write{here}", "args=out*,path*", "-a -a", "-a,b"} {
		if _, err := parseRule(rule); err == nil {
			t.Errorf("rule %q was accepted", rule)
		}
	}
	for _, text := range []string{"ls read", "ls = read\ncat,ls = write"} {
		if _, err := index([]string{text}); err == nil {
			t.Errorf("table %q was accepted", text)
		}
	}
}

func TestDigestFormat(t *testing.T) {
	if !regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString(Digest()) {
		t.Errorf("digest %q", Digest())
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, err := index(files()); err != nil {
			b.Fatal(err)
		}
	}
}
