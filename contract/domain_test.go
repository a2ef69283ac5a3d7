package contract

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/signing/cj1"
)

// Existing signatures depend on these exact names.
func TestRecordsKeepTheirDomainsAndFields(t *testing.T) {
	for _, c := range []struct {
		domain, want string
		body         any
		fields       string
	}{
		{DomainMission, "CAIN42/MISSION-CONTROL/MISSION-SPEC/v1", Mission{}, `mission_id tenant principal objective success_criteria prohibited_outcomes
			resource_scope data_classifications participating_agents allowed_action_classes required_approvals budget required_evidence
			environmental_assumptions dependencies cancellation_conditions failure_policy policy_versions expires_at`},
		{DomainSuccession, "CAIN42/EVOLUTION16/MISSION-SUCCESSION/v1", Succession{}, "mission_id seq prev_digest new_digest at"},
		{DomainApproval, "CAIN42/EVOLUTION16/MISSION-SUCCESSION-APPROVAL/v1", Approval{}, "approver mission_id seq prev_digest new_digest widened"},
		{DomainPlan, "CAIN42/MISSION-CONTROL/MISSION-PLAN/v1", Plan{}, "mission_id mission_digest version steps"},
		{DomainPlanApproval, "CAIN42/MISSION-CONTROL/PLAN-AMENDMENT-APPROVAL/v1", PlanApproval{}, "approver plan_digest"},
		{DomainCancellation, "CAIN42/MISSION-CONTROL/PLAN-AMENDMENT-APPROVAL/v1/CANCEL", Cancellation{}, "approver cancel reason"},
	} {
		var body map[string]any
		must(0, cj1.Unmarshal(cj1.MustMarshal(c.body), &body))
		if got := slices.Sorted(maps.Keys(body)); c.domain != c.want || !slices.Equal(got, slices.Sorted(strings.FieldsSeq(c.fields))) {
			t.Errorf("%s is %s, with %v", c.want, c.domain, got)
		}
	}
}
