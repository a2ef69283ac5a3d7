GO ?= go
GOLANGCI_LINT ?= golangci-lint

.PHONY: bench-audit evaluate train build demo test race lint clean

build: ## Build cainnode and cainctl into bin/
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ ./cmd/...

demo: build ## Watch a three-node cluster govern real commands
	bin/cainctl demo

test: ## Run every test that needs only Go
	$(GO) test ./...

race: ## The same tests under the race detector
	$(GO) test -race ./...

FUZZTIME ?= 1m

fuzz: ## Run each fuzz target for FUZZTIME
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=: read -r file target; do \
		$(GO) test "$$(dirname $$file)" -run '^$$' -fuzz "^$${target#func }\$$" -fuzztime $(FUZZTIME) || exit 1; \
	done

RECORDS ?= 100000 1000000

bench-audit: ## Export and verify a journal of each size in RECORDS
	$(GO) build -o bin/bench-audit ./internal/node/audit/bench
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && bin/bench-audit generate "$$dir" $(RECORDS) && \
		for records in $(RECORDS); do bin/bench-audit measure "$$dir/$$records" || exit 1; done

lint: ## gofmt, go vet and golangci-lint, tests included
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not gofmt-clean: $$unformatted"; exit 1; }
	$(GO) mod tidy -diff
	$(GO) vet ./...
	GOOS=darwin $(GO) build ./...
	$(GOLANGCI_LINT) run ./...

evaluate: ## Measure the command assessor and the note scanner on DATA=folder
	$(GO) run ./internal/assess/cmd/evaluate "$(or $(DATA),$(error set DATA to the data folder))"

train: ## Refit the note scanner's weights to notes-train.jsonl in DATA=folder
	$(GO) run ./internal/assess/cmd/train "$(or $(DATA),$(error set DATA to the data folder))/notes-train.jsonl" internal/assess/scan/data/weights.bin

clean:
	rm -rf bin dist
