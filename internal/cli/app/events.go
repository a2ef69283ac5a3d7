package app

import (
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
