package app

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/cain42/cain/api"
)

// DescribeErased names the decisions that an erasure selects.
func DescribeErased(args api.EraseArgs) string {
	text := "the decisions"
	if args.Index != 0 {
		text = fmt.Sprintf("record %d", args.Index)
	}
	if args.MissionID != "" {
		text += " in mission " + args.MissionID
	}
	if args.Since != 0 {
		text += " since " + time.UnixMilli(args.Since).UTC().Format(time.RFC3339)
	}
	if args.Before != 0 {
		text += " before " + time.UnixMilli(args.Before).UTC().Format(time.RFC3339)
	}
	return text
}

func describeErasure(r *api.Record) string {
	var command struct{ Args api.EraseArgs }
	if r.Command == nil {
		_ = json.Unmarshal(r.Result, &command.Args) // what cannot be read is shown as missing
		return "the retention erased the details of " + DescribeErased(command.Args)
	}
	_ = json.Unmarshal(r.Command.Body, &command)
	return "erased the details of " + DescribeErased(command.Args)
}
