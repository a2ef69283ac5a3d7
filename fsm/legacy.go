package fsm

// legacy names each way in which an earlier rules version differs from the newest. A log
// must replay to the same bytes in every later release, so these stay for good. The rest of
// the package describes the newest rules, and asks for a field here where an older one differed.
type legacy struct {
	// ignoresOverdrafts: use above a limit stops only the actions that declare a cost in that dimension.
	ignoresOverdrafts bool
	// usesCurrentDeclarations: missions follow the policy's effect declarations, however they change.
	usesCurrentDeclarations bool
	// trustsAssessment: an assessment is not compared with its action's class.
	trustsAssessment bool
	// ignoresChangedPaths: changed paths do not imply the effect "write" when an outcome is matched against prohibitions.
	ignoresChangedPaths bool
	// keepsRequests: at a limit on requests for approval, the new one is refused.
	keepsRequests bool
	// ignoresStakes: neither a forecast nor a request for approval depends on stakes or on the charge.
	ignoresStakes bool
	// ignoresExecutor: an approval fits its action whichever executor is named.
	ignoresExecutor bool
	// forgetsRestore: a widening that was signed before a restore is treated like any other.
	forgetsRestore bool
	// retractsSilently: a retraction has no result.
	retractsSilently bool
	// keepsFinishedMissions: there are no tombstones.
	keepsFinishedMissions bool
	// ignoresRevokedPrincipals: an operator cannot cancel a mission, even if its principal is revoked.
	ignoresRevokedPrincipals bool
	// omitsRoster: a tenant's first record does not say which roster was in force.
	omitsRoster bool
	// omitsRulesVersion: a tenant's first record does not give the rules version.
	omitsRulesVersion bool
	// ignoresWork: matching has no limit, and nor have the bytes of a blast radius or of delegations' own lists.
	ignoresWork bool
	// repeatsLists: a snapshot has each delegation's classes and scope in full.
	repeatsLists bool
	// keepsLargeRefusals: a refusal's record has its whole command, details and assessment.
	keepsLargeRefusals bool
	// omitsLimit: a refusal does not say which limit of a grant or tenant ran out.
	omitsLimit bool
	// foldsURLsOnly: a selector misses a URL that is inside its pattern as written, but not once both are folded.
	foldsURLsOnly bool
	// omitsAskingRules: a request for approval does not name the rules that asked.
	omitsAskingRules bool
	// checksEveryDirectory: "cwd:any" in a scope has no meaning of its own.
	checksEveryDirectory bool
	// quotesFirstTarget: a denial quotes the first target that may match a selector, even if a later one certainly does.
	quotesFirstTarget bool
	// hasNoModelCalls: "model.call" and "model.unbounded" are classes of the user's own.
	hasNoModelCalls bool
	// omitsUnsettled: ledgers do not track, and refusals do not give, how much of the use is unsettled.
	omitsUnsettled bool
}

var legacyByRules = [Rules + 1]legacy{
	1: {
		ignoresStakes: true, omitsLimit: true, ignoresRevokedPrincipals: true, omitsRoster: true,
		ignoresOverdrafts: true, usesCurrentDeclarations: true, trustsAssessment: true, ignoresChangedPaths: true,
		keepsRequests: true, ignoresExecutor: true, forgetsRestore: true, retractsSilently: true,
		keepsFinishedMissions: true, omitsRulesVersion: true, ignoresWork: true, repeatsLists: true, keepsLargeRefusals: true,
		foldsURLsOnly: true, omitsAskingRules: true, quotesFirstTarget: true, checksEveryDirectory: true,
		hasNoModelCalls: true, omitsUnsettled: true,
	},
}

func (s *State) legacy() *legacy { return &legacyByRules[s.rules] }
