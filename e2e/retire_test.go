package e2e

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestAKeyRetiresItselfUnderARosterThatItsClientHasNotSeen(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	c.Add()
	_, err := c.Client("planner").RotateIdentity(t.Context(), api.NamedKey{Name: "planner", Key: fsmtest.Key("next")})
	wantCode(t, err, api.CodeOK)
}
