package hookcmd

import (
	"context"
	"testing"
	"time"
)

func TestAPanicOrAHangIsAnError(t *testing.T) {
	if runWithTimeout(t.Context(), time.Minute, "", func(context.Context) error { panic("bug") }) == nil {
		t.Error("a panic passed")
	}
	if runWithTimeout(t.Context(), time.Millisecond, "", func(context.Context) error { <-t.Context().Done(); return nil }) == nil {
		t.Error("a hang passed")
	}
}
