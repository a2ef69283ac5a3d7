// Agent asks an MCP server for a fixed list of refunds, where a real one would let
// a model choose. Its arguments are the server's command. It knows nothing of CAIN.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var claims = []struct {
	order   string
	dollars float64
}{{"1001", 40}, {"1002", 100}, {"1003", 300}, {"1004", 80}, {"1005", -20}, {"1006", 60}}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: agent SERVER-COMMAND...")
	}
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, argv []string) error {
	server := exec.Command(argv[0], argv[1:]...)
	server.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "refund-agent", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, claim := range claims {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{
			Name: "refund", Arguments: map[string]any{"order_id": claim.order, "amount": claim.dollars},
		})
		if err != nil {
			return err
		}
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				fmt.Printf("order %s, $%.2f: %s\n", claim.order, claim.dollars, text.Text)
			}
		}
	}
	return nil
}
