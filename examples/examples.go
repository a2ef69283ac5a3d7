// Package examples embeds the sample missions and their schema, so that cainctl
// writes exactly the files that are kept here.
package examples

import "embed"

// Files holds the presets and mission.schema.json.
//
//go:embed batch.yaml coding.yaml coding-rules1.yaml review.yaml review-rules1.yaml support.yaml support-rules1.yaml mission.schema.json
var Files embed.FS

// Lists holds the lists of patterns that a mission file can name.
//
//go:embed lists.txt
var Lists string
