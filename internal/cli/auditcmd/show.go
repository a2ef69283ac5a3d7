package auditcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/records"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A certification names the nodes whose signatures on a record were verified.
type certification struct {
	Signers        []string `json:"signers"`
	Roster         int64    `json:"roster"`
	CheckpointSize int64    `json:"checkpoint_size"`
}

func (c certification) String() string {
	return fmt.Sprintf("%s: a majority of roster %d, in a journal of %s", join(c.Signers), c.Roster, plural(c.CheckpointSize, "record"))
}

func verifySigners(ctx context.Context, s *app.Session, c client.Certificate) (certification, error) {
	checkpoint, nodes, err := records.Signatures(ctx, s.Client, c.Receipt)
	result := certification{Roster: c.Receipt.Roster, CheckpointSize: checkpoint.Size}
	for _, node := range nodes {
		if node.Signed {
			result.Signers = append(result.Signers, node.ID)
		}
	}
	return result, err
}

// lookUp fetches the record that an index or an authorization id names. Such
// an id is "a" and the index of its decision.
func lookUp(ctx context.Context, s *app.Session, id string) (client.Certificate, error) {
	digits, isAuthorization := strings.CutPrefix(fold(id), "a")
	index, err := strconv.ParseUint(digits, 10, 53)
	if err != nil {
		return client.Certificate{}, app.Usagef("%.80q is neither a journal index such as 17 nor an authorization id such as a17", id).
			WithHint("'cainctl journal list' shows both")
	}
	c, err := s.Record(ctx, int64(index))
	switch {
	case client.CodeOf(err) == api.CodeNotFound:
		return c, app.Refusedf(api.CodeNotFound, "there is no record %d that %s may read", index, s.View.Caller.Name).
			WithHint("'cainctl journal list' shows the existing ones")
	case err == nil && isAuthorization && c.Record.Verdict != api.Allow:
		return c, app.Refusedf(api.CodeNotFound, "there is no authorization a%d", index).WithHint("for the record of that index, leave out the a")
	}
	return c, err
}

func entryOf(c client.Certificate) api.JournalEntry {
	return api.JournalEntry{Index: c.Receipt.Index, Record: c.Record}
}

// A shownRecord has the record's own bytes, with any field that is newer than cainctl.
type shownRecord struct {
	Index     int64           `json:"index"`
	Record    json.RawMessage `json:"record"`
	Certified certification   `json:"certified"`
}

func showCommand(a *app.App) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "show INDEX",
		Short: "Show one record, checked against its certificate",
		Long: `Show the record at an index, or the decision that an authorization id names, after
checking that a majority of the nodes certified it. --json gives every field.

Its receipt proves the same to anyone who has trust.json: see 'cainctl verify'.`,
		Example: `  cainctl journal show 17
  cainctl journal show a17 --receipt receipt.json`,
		Args: app.Args("INDEX"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd, "receipt"); err != nil {
				return err
			}
			return show(cmd.Context(), a, args[0], path)
		},
	}
	cmd.Flags().StringVar(&path, "receipt", "", "save the record's receipt in `FILE`; - prints only the receipt")
	return cmd
}

func show(ctx context.Context, a *app.App, id, path string) error {
	s, err := reader(ctx, a)
	if err != nil {
		return err
	}
	c, err := lookUp(ctx, s, id)
	if err != nil {
		return err
	}
	certified, err := verifySigners(ctx, s, c)
	if err != nil {
		return err
	}
	if path != "" {
		if err := saveJSON(a, path, c.Receipt); err != nil || path == stdio {
			return err
		}
	}
	return a.Result(shownRecord{c.Receipt.Index, json.RawMessage(c.Receipt.Record), certified}, func() {
		printRecord(a, c)
		a.Field("Certified by", certified.String())
		a.Field("Receipt", path)
		if c.Record.Kind == api.KindDecision || c.Record.AuthorizationID != "" {
			a.Notef("For the full explanation: cainctl explain %d\n", c.Receipt.Index)
		}
	})
}

func printRecord(a *app.App, c client.Certificate) {
	r := &c.Record
	a.Printf("%s, record %d, %s\n", app.Bold.Of(string(r.Kind)), c.Receipt.Index, yamlfile.FormatTime(r.At))
	a.Field("What", summary(r))
	if r.Code != api.CodeOK {
		a.Field("Why", r.Reply().Message)
	}
	a.Field("Tenant", fmt.Sprintf("%s, its record %d", r.Tenant, r.TenantSeq))
	a.Field("Mission", r.MissionID)
	a.Field("Agent", r.Agent)
	if r.Command != nil {
		a.Field("Signed by", actorOf(r)+", "+string(r.Command.Key))
		a.Field("Command", string(records.Command(r).Op)+" "+string(records.Command(r).Args))
	}
	if d := r.CommandDigest; d != nil {
		a.Field("Signed by", actorOf(r)+", "+string(d.Key))
		a.Field("Command", string(d.Op)+" "+d.Digest)
	}
	if result := string(r.Result); result != "{}" && r.Kind != api.KindTombstone { // which holds a whole mission
		a.Field("Result", result)
	}
	for _, event := range r.Events {
		a.Field("Event", eventSummary(event))
	}
	a.Field("Digest", contract.Digest([]byte(c.Receipt.Record)))
}
