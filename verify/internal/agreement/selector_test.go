package agreement

import (
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/verify/internal/mission"
)

func TestBothAcceptTheSameCostSelectors(t *testing.T) {
	for d := range contract.Dimensions {
		for _, name := range []string{d.String(), d.CostName(), "max_" + d.String()} {
			text := "cost:" + name + ">=5"
			_, node := contract.ParseSelector(text)
			if _, verifier := mission.ParseSelector(text); (node == nil) != (verifier == nil) {
				t.Errorf("%s: the node says %v, and the verifier %v", text, node, verifier)
			}
		}
	}
}
