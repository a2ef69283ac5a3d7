package run

import "testing"

func TestTakesFiles(t *testing.T) {
	type scopes = [][]string
	app := []string{"file:/app/**", "net:example.com/**"}
	for name, c := range map[string]struct {
		before, next scopes
		want         bool
	}{
		"no grant":       {nil, nil, false},
		"the same":       {scopes{app}, scopes{app}, false},
		"grant removed":  {scopes{app}, nil, false},
		"a host less":    {scopes{app}, scopes{app[:1]}, false},
		"a folder more":  {scopes{app}, scopes{{"file:/app/**", "file:/data/**"}}, false},
		"a first grant":  {nil, scopes{app}, true},
		"made read-only": {scopes{app}, scopes{{"read:file:/app/**"}}, true},
	} {
		if got := takesFiles(c.before, c.next); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
