package app

import (
	"encoding/json"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// EventIDs returns the IDs of the subjects of a command's events of one type.
func EventIDs(certificate client.Certificate, kind api.EventType) []string {
	ids := []string{}
	for _, event := range certificate.Record.Events {
		switch {
		case event.Type != kind:
		case kind == api.EventMissionStatus:
			ids = append(ids, event.MissionID)
		default:
			ids = append(ids, event.ID)
		}
	}
	return ids
}

// DescribeRecord says in one line what a change of rules, a tombstone or an acceptance
// of effects means. It returns "" for other records.
func DescribeRecord(r *api.Record) string {
	if r.Kind == api.KindErasure {
		return describeErasure(r)
	}
	// What cannot be read is shown as missing.
	var command struct {
		Op   api.Op
		Args api.EffectsAcceptArgs
	}
	var result struct {
		Rules, Before int64
		Final         *struct{ Status api.MissionStatus }
	}
	if r.Kind != api.KindRules && r.Kind != api.KindTombstone && r.Kind != api.KindMission && r.Kind != api.KindArchive {
		return ""
	}
	if r.Command != nil {
		_ = json.Unmarshal(r.Command.Body, &command)
	}
	_ = json.Unmarshal(r.Result, &result)
	switch {
	case r.Kind == api.KindArchive:
		return fmt.Sprintf("the records below index %d are archived", result.Before)
	case r.Kind == api.KindRules:
		return fmt.Sprintf("rules version %d is in force from here on", result.Rules)
	case r.Kind == api.KindTombstone && result.Final != nil:
		return fmt.Sprintf("the final state of the mission, which is %s", result.Final.Status)
	case r.Kind == api.KindTombstone:
		return "more of the finished mission's versions and delegations"
	case command.Op == api.OpEffectsAccept:
		return fmt.Sprintf("%s: the principal accepted the effect declarations %.19s", command.Op, command.Args.EffectsDigest)
	}
	return ""
}

// DescribeDigest says that a record has only its command's digest. It returns "" for other records.
func DescribeDigest(r *api.Record) string {
	if r.CommandDigest == nil {
		return ""
	}
	return fmt.Sprintf("(a command of %d bytes, journaled by digest)", r.CommandDigest.Bytes)
}
