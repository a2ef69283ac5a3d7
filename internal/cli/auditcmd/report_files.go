package auditcmd

import (
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/report"
)

// fromFiles makes a report from the records that the verifier passes, and discards it unless all do.
func (o *reportOptions) fromFiles(a *app.App, q api.ReportQuery, zone *time.Location) (api.Report, error) {
	var (
		builder       *report.Builder
		failure       error
		firstAt, size int64
	)
	verifier := verifyOptions{trust: o.trust, record: func(index int64, record []byte) {
		if failure != nil {
			return
		}
		var s report.Summary
		if s, failure = report.Summarize(record); failure == nil && builder == nil {
			builder, failure = report.NewBuilder(s.Tenant, q)
			firstAt = s.At
		}
		if s.Index, size = index, index+1; failure == nil {
			builder.Add(&s)
		}
	}}
	verified, err := verifier.run(a, o.from)
	switch err = errors.Join(err, failure); {
	case err != nil:
		return api.Report{}, err
	case verified.Subject == "receipt":
		return api.Report{}, app.Usagef("%s is a single receipt", o.from[0]).WithHint("--from takes exports and files of an archive")
	case !verified.OK:
		return api.Report{}, app.Failf("there is no report, because the files do not verify: %w", verified.Failure)
	case a.TenantFlag() != "" && a.TenantFlag() != verified.Tenant:
		return api.Report{}, app.Usagef("the files are of the tenant %q, not %q", verified.Tenant, a.TenantFlag())
	}
	result, err := builder.Finish()
	if err != nil {
		return result, app.Usagef("%w", err)
	}
	how := "Verified"
	if result.Size = size; verified.First > 1 {
		if how = "Verified only as a part, without the rules,"; q.Since <= firstAt {
			result.CompleteFrom = firstAt
		}
	}
	a.Notef("%s %s of the tenant %s, up to %s.\n", how, plural(verified.Records, "record"), verified.Tenant,
		time.UnixMilli(verified.LastAt).In(zone).Format(time.RFC3339))
	return result, nil
}
