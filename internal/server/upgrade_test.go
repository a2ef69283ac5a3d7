package server

import (
	"errors"
	"testing"

	"github.com/cain42/cain/internal/server/peers"
)

func TestRulesRiseOnlyAsFarAsEveryMemberSupports(t *testing.T) {
	supports := func(version int64) peers.StatusReply { return peers.StatusReply{Status: peers.Status{Rules: version}} }
	for want, members := range map[int64][]peers.StatusReply{
		2: {supports(2), supports(3), supports(2)},
		1: {supports(2), supports(2), supports(1)},
		0: {supports(2), supports(2), {Err: errors.New("down")}},
	} {
		replies := make(chan peers.StatusReply, len(members))
		for _, g := range members {
			replies <- g
		}
		if got := commonRules(replies, len(members)); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
