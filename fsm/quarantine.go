package fsm

import (
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

const maxQuarantined = 4096 // notes in a tenant

// requireReleased refuses every action, except another write, on a quarantined note or on a
// resource above or below it.
func (t *tenant) requireReleased(class, resource string) *refusal {
	if len(t.Quarantine) == 0 || class == contract.ClassMemoryWrite {
		return nil
	}
	blocking := ""
	if t.Quarantine[resource] != nil {
		blocking = resource
	} else if class == contract.ClassMemoryRead || strings.HasPrefix(resource, "memory:") {
		for note := range t.Quarantine {
			if (isUnder(note, resource) || isUnder(resource, note)) && (blocking == "" || note < blocking) {
				blocking = note
			}
		}
	}
	if blocking == "" {
		return nil
	}
	return refuse(api.CodeMemoryQuarantined, api.Details{Value: blocking})
}

func isUnder(inner, outer string) bool {
	rest, ok := strings.CutPrefix(inner, outer)
	return ok && (strings.HasPrefix(rest, "/") || strings.HasSuffix(outer, "/"))
}

// requireQuarantineRoom refuses a suspect write that could not be quarantined.
func (t *tenant) requireQuarantineRoom(suspect bool, resource string) *refusal {
	if suspect && t.Quarantine[resource] == nil && len(t.Quarantine) >= maxQuarantined {
		return refuseCapacity("tenant", "quarantined notes", maxQuarantined)
	}
	return nil
}

func quarantineNote(tx *txn, a *action) {
	tx.tenant.Quarantine[a.Resource] = &api.QuarantineView{Resource: a.Resource, MissionID: a.mission.id(),
		AuthorizationID: a.id(), Actor: a.Actor, At: tx.now, Summary: a.Summary}
	tx.tenant.setNoteSource(a.Resource, a.Source)
	tx.event(a.event(api.EventQuarantined, ""))
}

func handleMemoryRelease(tx *txn, args *api.MemoryReleaseArgs) *refusal {
	note := tx.tenant.Quarantine[args.Resource]
	if note == nil || args.AuthorizationID != "" && args.AuthorizationID != note.AuthorizationID {
		return refuse(api.CodeNotFound, api.Details{Cause: "QUARANTINE", Value: args.Resource})
	}
	delete(tx.tenant.Quarantine, args.Resource)
	tx.tenant.setNoteSource(args.Resource, source{})
	tx.record.MissionID = note.MissionID
	return nil
}
