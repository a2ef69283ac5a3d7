package api

import (
	"strings"
	"testing"
)

// The codes are literals here, since external clients hard-code them too.
func TestEachCodeHasItsHTTPStatus(t *testing.T) {
	for status, codes := range map[int]string{
		200: "OK",
		400: "MALFORMED UNKNOWN_OP",
		401: "BAD_SIGNATURE UNKNOWN_KEY COMMAND_EXPIRED",
		403: `MISSION_CANCELLED MISSION_COMPLETED MISSION_SIGNATURE_INVALID MISSION_EXPIRED SUCCESSION_INVALID VERSION_ROLLBACK
			MISSION_INVALID MISSION_IDENTITY_CHANGED PRINCIPAL_IS_AUTHORITY WIDENING_NOT_APPROVED PLAN_INVALID PLAN_VERSION_STALE
			PLAN_REWRITES_STARTED_ACTION PLAN_OUTSIDE_CONTRACT TENANT_HALTED AGENT_NOT_PARTICIPATING CLASS_NOT_ALLOWED OUT_OF_SCOPE
			PROHIBITED_OUTCOME PRECONDITION_MISSING BUDGET_EXHAUSTED APPROVAL_REQUIRED FORECAST_LIMIT FORECAST_UNQUANTIFIED
			FORECAST_DRIFT AUTONOMY_BUDGET_EXHAUSTED ADMISSION_VOID ADMISSION_EXPIRED ALREADY_DISPATCHED`,
		404: "NOT_FOUND MISSION_NOT_FOUND",
		409: "STALE_BASE REPLAY NONCE_REUSED",
		413: "TOO_LARGE",
		429: "RATE_LIMITED",
		503: "UNAVAILABLE",
		504: "OUTCOME_UNKNOWN",
	} {
		for code := range strings.FieldsSeq(codes) {
			if got := Code(code).HTTPStatus(); got != status || messages[Code(code)] == "" {
				t.Errorf("%s is HTTP %d, want %d, and says %q", code, got, status, messages[Code(code)])
			}
		}
	}
	for code := range messages {
		if code != CodeOK && code.HTTPStatus() < 400 {
			t.Errorf("%s has a success status", code)
		}
	}
}

func TestNamesAndNoncesHaveOneForm(t *testing.T) {
	nonce := "aZ09_-0123456789"
	for command, valid := range map[[2]string]bool{
		{"0a._-", nonce}: true, {strings.Repeat("a", 64), strings.Repeat(nonce, 4)}: true,
		{"", nonce}: false, {"Dev", nonce}: false, {"-a", nonce}: false, {"a/b", nonce}: false, {"a\n", nonce}: false, {strings.Repeat("a", 65), nonce}: false,
		{"dev", nonce[1:]}: false, {"dev", nonce + "." + nonce}: false, {"dev", strings.Repeat(nonce, 4) + "a"}: false,
	} {
		if err := (&Command{Op: OpAdmit, Tenant: command[0], Nonce: command[1]}).Validate(); (err == nil) != valid {
			t.Errorf("%q: %v", command, err)
		}
	}
}
