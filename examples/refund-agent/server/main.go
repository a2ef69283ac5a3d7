// Server is a shop's MCP server. It pays any refund that it is asked for, and
// knows nothing of CAIN.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type refund struct {
	OrderID string  `json:"order_id" jsonschema:"the order's number"`
	Amount  float64 `json:"amount" jsonschema:"how much to pay back, in dollars"`
}

func main() {
	path := flag.String("ledger", "ledger.txt", "the `file` that records each payment")
	flag.Parse()
	ledger, err := os.OpenFile(*path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Pay a customer back"},
		func(_ context.Context, _ *mcp.CallToolRequest, r refund) (*mcp.CallToolResult, any, error) {
			if _, err := fmt.Fprintf(ledger, "%q %.2f\n", r.OrderID, r.Amount); err != nil {
				return nil, nil, err
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "refunded"}}}, nil, nil
		})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
