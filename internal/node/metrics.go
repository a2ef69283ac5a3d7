package node

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
)

type metrics struct{}

func newMetrics(*Node) *metrics { return &metrics{} }

// answered counts the replies that this node gave to a client.
func (m *metrics) answered(replies []api.Reply, took time.Duration) {}

// committed counts an entry that this node led, with its records.
func (m *metrics) committed(records []*api.Record, took time.Duration) {}

func (m *metrics) run(context.Context) {}
