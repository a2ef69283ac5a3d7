package contract

// The hazards that the assessor recognises.
const (
	HazardChangesAccess         = "changes-access"
	HazardChangesInfrastructure = "changes-infrastructure"
	HazardDestroysData          = "destroys-data"
	HazardDiscardsWork          = "discards-work"
	HazardDisruptsMachine       = "disrupts-machine"
	HazardPublishes             = "publishes"
	HazardRevealsSecret         = "reveals-secret"
	HazardRewritesHistory       = "rewrites-history"
	HazardRunsLater             = "runs-later"
)

// Hazards lists the hazards, sorted.
func Hazards() []string {
	return []string{HazardChangesAccess, HazardChangesInfrastructure, HazardDestroysData, HazardDiscardsWork,
		HazardDisruptsMachine, HazardPublishes, HazardRevealsSecret, HazardRewritesHistory, HazardRunsLater}
}

// A Risk is a level of a forecast's highest expected value, after mitigation.
type Risk string

// The levels, from the lowest.
const (
	RiskLow      Risk = "low"
	RiskMedium   Risk = "medium"
	RiskHigh     Risk = "high"
	RiskCritical Risk = "critical"
)

// FromBP returns the least expected value that has the level.
func (r Risk) FromBP() int64 {
	switch r {
	case RiskMedium:
		return 2500
	case RiskHigh:
		return 5000
	case RiskCritical:
		return 7000
	}
	return 0
}

// RiskOf returns the level of an expected value.
func RiskOf(expectedBP int64) Risk {
	for _, r := range []Risk{RiskCritical, RiskHigh, RiskMedium} {
		if expectedBP >= r.FromBP() {
			return r
		}
	}
	return RiskLow
}
