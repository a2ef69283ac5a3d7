package auditcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/verify"
)

type verifyOptions struct {
	trust, rosters, challenge string
	// record is verify.Options.Record.
	record func(index int64, record []byte)
}

// A verifyResult is the result of "cainctl verify".
type verifyResult struct {
	OK bool `json:"ok"`
	// Subject is "export", "receipt", or "part" for records that lack their beginning, whose rules were not checked.
	Subject string `json:"subject"`
	// Trust is the path of the trust file.
	Trust string `json:"trust"`
	*verify.Report
	Failure *verify.Error `json:"failure,omitzero"`
}

// Verify returns "cainctl verify".
func Verify(a *app.App) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Check an export or a receipt, offline",
		Long: `Check a journal export, or a single receipt, against the cluster's trust.json, and
say what that proves and what it does not. FILE may be - for standard input.
With --trust this needs no cluster, profile or network.

Several files of one tenant, whether exports, parts or files of an archive, are
checked as a whole. They may come in any order, overlap, and be compressed with
gzip. The rules are checked only if they start with the tenant's first record.

Anyone can make a trust file and a journal to match, so do not take the trust
file from whoever gave you the export.

Exits with 0 if FILE verifies; with 1 if not, naming the first bad record and the
reason; and with 2 if a file cannot be read or the trust file is invalid.`,
		Example: `  cainctl verify journal.jsonl --trust trust.json
  cainctl verify journal.jsonl --trust trust.json --challenge audit-7f3a
  cainctl verify archive/*/default.jsonl.gz recent.jsonl --trust trust.json
  cainctl verify receipt.json --trust trust.json --rosters journal.jsonl`,
		Args: func(cmd *cobra.Command, args []string) error { return app.Args("FILE")(cmd, args[:min(len(args), 1)]) },
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not quietly weaken the check.
			if err := refuseEmpty(cmd, "trust", "rosters", "challenge"); err != nil {
				return err
			}
			f, err := o.run(a, args)
			if err != nil {
				return err
			}
			if err := a.Result(f, func() { f.print(a) }); err != nil || f.OK {
				return err
			}
			return app.ExitStatus(app.ExitFailed)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.trust, "trust", "", "the cluster's trust.json `FILE` (default: the profile's)")
	flags.StringVar(&o.rosters, "rosters", "", "for a receipt under a later roster: an export, or a `FILE` with the reply to /fabric/rosters")
	flags.StringVar(&o.challenge, "challenge", "", "require that the export was made with this challenge `TEXT`")
	return cmd
}

func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return app.Usagef("--%s is empty", name)
		}
	}
	return nil
}

func (o *verifyOptions) run(a *app.App, paths []string) (*verifyResult, error) {
	if o.trust == "" {
		keys, err := a.KeysDir()
		if err != nil {
			return nil, app.Usagef("there is no trust file: %w", err).WithHint("pass the cluster's with --trust trust.json")
		}
		o.trust = filepath.Join(filepath.Dir(keys), "trust.json")
	}
	trust, err := readSmall(o.trust)
	if err != nil {
		return nil, err
	}
	trust = withSavedRosters(trust, filepath.Dir(o.trust))
	files, closeAll, err := openFiles(a, paths)
	if err != nil {
		return nil, err
	}
	defer closeAll()
	f := &verifyResult{Trust: o.trust}
	if receipt, export := detectFormat(files[0].Reader); receipt != nil && len(files) > 1 {
		return nil, app.Usagef("%s is a single receipt, which is verified by itself", paths[0])
	} else if receipt != nil {
		f.Subject = "receipt"
		f.Report, err = o.receipt(receipt, trust)
	} else {
		f.Subject, files[0].Reader = "export", export
		if f.Report, err = o.export(a, files, trust); err == nil && f.First > 1 {
			f.Subject = "part"
		}
	}
	if _, bad := errors.AsType[*verify.TrustError](err); bad {
		return nil, app.Usagef("%s: %w", o.trust, err).WithHint("--trust must name the trust.json that the cluster was made with")
	}
	if f.OK = err == nil; f.OK || errors.As(err, &f.Failure) {
		return f, nil
	}
	return nil, app.Usagef("%w", err)
}

// withSavedRosters adds the later rosters that clients have saved beside a trust file, so that
// the verifier refuses others that a removed admin has signed in their place.
func withSavedRosters(text []byte, dir string) []byte {
	first, err := quorum.ParseTrust(text)
	if err != nil {
		return text // the verifier says what is wrong with it
	}
	if known := client.SavedRosters(dir, first); known != first {
		return cj1.MustMarshal(api.RostersView{Rosters: known.Records()})
	}
	return text
}

// detectFormat returns a lone JSON object that is not an export's header as a receipt.
// Anything else it returns whole as an export, so that one which has lost its
// header cannot be mistaken for its first receipt.
func detectFormat(r io.Reader) (receipt []byte, export io.Reader) {
	var seen bytes.Buffer
	decoder := json.NewDecoder(io.TeeReader(io.LimitReader(r, maxSmallBytes), &seen))
	var first map[string]json.RawMessage
	if decoder.Decode(&first) == nil && first["format"] == nil {
		if _, err := decoder.Token(); errors.Is(err, io.EOF) && seen.Len() < maxSmallBytes {
			return seen.Bytes(), nil
		}
	}
	return nil, io.MultiReader(&seen, r)
}

func (o *verifyOptions) export(a *app.App, files []verify.File, trust []byte) (*verify.Report, error) {
	if o.rosters != "" {
		return nil, app.Usagef("--rosters is for a receipt: an export carries its own")
	}
	update, erase := a.Progress("verifying")
	defer erase()
	options := verify.Options{Challenge: o.challenge, Progress: update, Record: o.record}
	var part bool
	if part, files[0].Reader = isPart(files[0].Reader); part || len(files) > 1 {
		return verify.Parts(files, trust, options)
	}
	return verify.Export(files[0].Reader, trust, options)
}

func (o *verifyOptions) receipt(receipt, trust []byte) (*verify.Report, error) {
	if o.challenge != "" {
		return nil, app.Usagef("--challenge is for an export, and this is a single receipt")
	}
	var rosters json.RawMessage
	if o.rosters != "" {
		file, err := os.Open(o.rosters)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := json.NewDecoder(io.LimitReader(withoutBOM(file), maxSmallBytes)).Decode(&rosters); err != nil {
			return nil, fmt.Errorf("%s does not start with rosters: %w", o.rosters, err)
		}
	}
	return verify.Receipt(receipt, trust, rosters)
}

func (f *verifyResult) print(a *app.App) {
	if !f.OK {
		f.printFailure(a)
		return
	}
	what := "an export of " + plural(f.Records, "record")
	whose := fmt.Sprintf("the tenant %q", f.Tenant)
	switch {
	case f.Subject == "receipt":
		what = "a single receipt"
	case f.Tenant == "":
		what, whose = fmt.Sprintf("records %d to %d", f.First, f.Last), "the cluster itself"
	case f.Subject == "part":
		what = fmt.Sprintf("only as a part, without the rules: records %d to %d", f.First, f.Last)
	case f.First == 1:
		what = fmt.Sprintf("records 1 to %d", f.Last)
	}
	a.Printf("%s %s, of %s\n", app.Green.Of("VERIFIED"), what, whose)
	a.Field("Cluster", f.Cluster)
	a.Field("Trust", f.Trust)
	a.Field("Records", counts(f.Kinds))
	a.Field("Verdicts", counts(f.Verdicts))
	a.Field("Last record", yamlfile.FormatTime(f.LastAt))
	a.Field("Checkpoint", checkpoint{Size: f.CheckpointSize, Root: f.CheckpointRoot}.String())
	a.Field("Signed by", fmt.Sprintf("%s, of roster %d", join(f.Signers), f.Roster))
	if f.Kinds[string(api.KindFork)] > 0 {
		a.Field("Fork", "this reports or clears a fork: the cluster certified a second history, whose records this journal lacks")
	}
	printSentences(a, "Checked", f.Checked)
	printSentences(a, "Not proven", f.NotProven)
}

func (f *verifyResult) printFailure(a *app.App) {
	e := f.Failure
	a.Printf("%s the %s does not verify\n", app.Red.Of("FAILED"), f.Subject)
	var place []string
	if e.File != "" {
		place = append(place, e.File)
	}
	if e.Line > 0 {
		place = append(place, fmt.Sprintf("line %d", e.Line))
	}
	if e.Index >= 0 {
		place = append(place, fmt.Sprintf("journal index %d", e.Index))
	}
	if e.Kind != "" {
		place = append(place, fmt.Sprintf("the tenant's record %d (%s)", e.TenantSeq, e.Kind))
	}
	a.Field("First error", join(place))
	a.Field("Reason", e.Reason+": "+e.Message)
	a.Field("Trust", f.Trust)
}

func printSentences(a *app.App, title string, sentences []string) {
	a.Printf("\n%s\n", app.Bold.Of(title))
	for _, sentence := range sentences {
		bullet := "-"
		for _, line := range app.Wrap(sentence, app.PageWidth-4) {
			a.Printf("  %s %s\n", bullet, line)
			bullet = " "
		}
	}
}

func counts(byName map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%d %s", byName[name], name))
	}
	return join(parts)
}
