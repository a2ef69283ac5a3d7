package assess

// limits counts the work spent on one line. Its methods panic with giveUp when
// a limit is exceeded, and walker.walk recovers.
type limits struct{ steps, textBytes, depth int }

// giveUp is the panic value that ends a walk early. It is the reason code.
type giveUp string

func (l *limits) step(n int) {
	if l.steps += n; l.steps > maxSteps {
		panic(giveUp(reasonTooComplex))
	}
}

func (l *limits) spend(bytes int) {
	if l.textBytes += bytes; l.textBytes > maxTextBytes {
		panic(giveUp(reasonTooComplex))
	}
}

func (l *limits) enter() {
	l.step(1)
	if l.depth++; l.depth > maxDepth {
		panic(giveUp(reasonTooDeep))
	}
}

func (l *limits) exit() { l.depth-- }
