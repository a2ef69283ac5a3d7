package server

import (
	"errors"
	"testing"
)

func TestRulesRiseOnlyAsFarAsEveryMemberSupports(t *testing.T) {
	supports := func(version int64) greeting { return greeting{hello: hello{Rules: version}} }
	for want, members := range map[int64][]greeting{
		2: {supports(2), supports(3), supports(2)},
		1: {supports(2), supports(2), supports(1)},
		0: {supports(2), supports(2), {err: errors.New("down")}},
	} {
		greetings := make(chan greeting, len(members))
		for _, g := range members {
			greetings <- g
		}
		if got := commonRules(greetings, len(members)); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
