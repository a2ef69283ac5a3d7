package main

import (
	"testing"

	"github.com/cain42/cain/internal/testkit/surface"
)

func TestSurface(t *testing.T) { surface.Check(t, "cainnode", surface.Commands(newRoot())) }
