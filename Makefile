GO ?= go
GOLANGCI_LINT ?= golangci-lint

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BIN ?= bin
DIST ?= dist
PGO ?= cmd/cpu.pgo
BUILD = CGO_ENABLED=0 $(GO) build -trimpath -pgo='$(PGO)' -ldflags '-X github.com/cain42/cain/internal/version.release=$(VERSION)'
export GO

.PHONY: pgo bench bench-llm bench-long bench-overload bench-run bench-programs chaos chaos-planted soak bench-audit bench-report evaluate train build demo test race fuzz lint clean dist test-dist image up gateway down destroy test-compose test-python test-providers test-gopls test-browser test-manual test-run test-upgrade test-damage lint-python

build: ## Build cainnode and cainctl into bin/
	$(BUILD) -o '$(BIN)/' ./cmd/...

demo: build ## Watch a three-node cluster govern real commands
	$(BIN)/cainctl demo

# Many tests wait for timeouts and elections, so more run at once than there are cores.
PARALLEL ?= -p 4 -parallel 6

test: ## Run every test that needs only Go
	$(GO) test $(PARALLEL) ./...

# Pure code, and slow tests whose concurrent parts are covered by others or run as other programs.
SEQUENTIAL = api contract deploy/compose examples/.* forecast fsm jepsen linearizability verify/internal/.* \
	fsm/internal/.* $(addprefix internal/,assess/.* checks/.* config/.* cli cli/app cli/auditcmd cli/demo cli/forecastcmd cli/governcmd \
	cli/missioncmd enforce/hook enforce/llm/usage enforce/remedy enforce/resource enforce/stakes match report server/audit/bench \
	signing/keys signing/tlogproof signing/webauthn testkit/rfc8785 testkit/surface util/realpath)
# These tests of the hook make many calls, one at a time, on paths that its other tests run too.
SEQUENTIAL_TESTS = TestCodingPresetUnderEachHost|TestOrdinaryWorkPassesUnderTheCodingPreset|TestAccidentsRunUnaskedAndAreUndone

# The programs that these tests build need no cgo, and so come from the same cache as all others.
race: ## The tests of all that is concurrent, under the race detector
	CGO_ENABLED=1 $(GO) test -race -exec 'env CGO_ENABLED=0 GORACE=atexit_sleep_ms=0' -skip '^($(SEQUENTIAL_TESTS))$$' \
		$$($(GO) list ./... | grep -v $(foreach package,$(SEQUENTIAL),-e '/cain/$(package)$$'))

test-python: build ## Install the Python package afresh, and test it against real nodes
	CAIN_BIN='$(BIN)' sdk/python/check.sh

test-providers: ## Call the model gateway with the providers' official Go SDKs; MODEL_RESPONSES=folder adds recorded answers
	cd sdk/providers && MODEL_RESPONSES='$(abspath $(MODEL_RESPONSES))' $(GO) test -count=1 -parallel 6 .

test-gopls: ## Put the MCP gateway in front of gopls, which must be on PATH
	$(GO) test -tags gopls -run Gopls ./internal/enforce/mcp

test-browser: ## Drive the console and the approvals page in headless Chromium; CAIN_SCREENSHOTS=folder saves each view
	$(GO) test -tags browser -count=1 -run Browser ./internal/cli/console ./internal/cli/approvalpage

test-manual: ## Run the commands of the README, the tutorial and the production guide as written
	$(GO) test -tags manual -count=1 ./internal/checks/manual

test-run: ## Run real programs, and attempts to escape, under cainctl run; as root it tests an ordinary user too
	$(GO) test -tags sandbox -count=1 -parallel 4 ./internal/checks/sandbox

test-upgrade: ## Upgrade a cluster from the previous release, which it builds from the git history; needs Python with cryptography
	$(GO) test -tags upgrade -count=1 ./internal/checks/upgrade

# The sweep restarts nodes thousands of times, so it keeps their folders in memory where it can.
test-damage: ## Start a node of a cluster from thousands of damaged copies of its folder; takes SEED
	$(GO) test $(if $(wildcard /dev/shm),-exec 'env TMPDIR=/dev/shm') -count=1 -parallel 12 -timeout 30m -v ./internal/server \
		-run ADamagedNodeStopsOrServes -damage-all $(if $(SEED),-damage-seed '$(SEED)')

CHAOS = $(GO) run ./jepsen $(if $(WORKLOAD),-workload '$(WORKLOAD)') $(if $(SEED),-seed '$(SEED)') $(if $(NODES),-nodes '$(NODES)') $(if $(LOG_STORE),-log-store '$(LOG_STORE)') $(if $(RACE),-race)

chaos: ## Run node processes through faults; takes WORKLOAD=gateway, SEED, DURATION, NODES, FAULTS, RUNS, LOG_STORE and RACE=1
	$(CHAOS) $(if $(DURATION),-duration '$(DURATION)') $(if $(FAULTS),-faults '$(FAULTS)') $(if $(RUNS),-runs '$(RUNS)')

chaos-planted: ## Show that the same checks catch each planted bug; with FAULTS, only those that these trigger
	$(CHAOS) -planted $(if $(FAULTS),-faults '$(FAULTS)')

# The nodes' folders are in memory where they can be. A power cut is simulated, so it needs no disk.
soak: ## Make chaos runs of every kind until TOTAL_FAULTS and TOTAL_OPERATIONS are reached; also takes SEED, DURATION, PACE and AT_ONCE
	$(GO) build -o bin/jepsen ./jepsen
	$(if $(wildcard /dev/shm),TMPDIR=/dev/shm) bin/jepsen -soak -pace '$(or $(PACE),200ms)' -duration '$(or $(DURATION),1m)' \
		$(if $(SEED),-seed '$(SEED)') $(if $(AT_ONCE),-parallel '$(AT_ONCE)') \
		$(if $(TOTAL_FAULTS),-total-faults '$(TOTAL_FAULTS)') $(if $(TOTAL_OPERATIONS),-total-operations '$(TOTAL_OPERATIONS)')

dist: ## Write an archive for each of PLATFORMS, and their checksums, into dist/
	deploy/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

test-dist: ## Run the demo from this platform's archive, and after go install
	deploy/test-dist.sh

COMPOSE ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)
PROJECT ?= cain
IMAGE ?= $(PROJECT):local
CLUSTER = CGO_ENABLED=0 $(GO) run -trimpath ./deploy/compose -compose '$(COMPOSE)' -project '$(PROJECT)' -image '$(IMAGE)' \
	-dir '$(CLUSTER_DIR)' -nodes '$(or $(NODES),0)' -port '$(or $(FIRST_PORT),0)' -gateway-port '$(or $(GATEWAY_PORT),0)'
# The CAs that the image trusts: this machine's, where Debian, Fedora, Alpine or macOS keeps them.
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

image: ## Build the container image IMAGE
	GOOS=linux $(BUILD) -o bin/image/ ./cmd/cainnode ./cmd/cainctl
	mkdir -p bin/image/state && chmod 755 bin/image/cainnode bin/image/cainctl
	install -C -m 644 '$(or $(CA_BUNDLE),$(error set CA_BUNDLE to a PEM file of the CAs to trust))' bin/image/ca-certificates.crt
	docker build --quiet --tag '$(IMAGE)' .

up: build image ## Start a cluster in Docker Compose: three nodes, or NODES=5
	@$(CLUSTER) up

gateway: ## Start a model gateway beside that cluster
	@$(CLUSTER) gateway

down: ## Stop that cluster, and keep its data
	@$(CLUSTER) down

destroy: ## Stop that cluster, and delete its data and keys
	@$(CLUSTER) destroy

test-compose: ## Kill and cut off the containers of Compose clusters of its own
	$(GO) test -tags compose -count=1 -timeout 8m -v ./deploy/compose

FUZZTIME ?= 1m

fuzz: ## Run each fuzz target for FUZZTIME, and list those that fail; takes FUZZFLAGS
	@count=0; failed=; \
	for found in $$(grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sed 's|/[^/]*:func |:|' | sort); do \
		echo "$$found"; count=$$((count + 1)); \
		$(GO) test -C "$${found%:*}" -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime $(FUZZTIME) $(FUZZFLAGS) || failed="$$failed $$found"; \
	done; \
	echo "ran $$count fuzz targets"; \
	for found in $$failed; do echo "FAILED $$found"; done; \
	test -z "$$failed"

BENCH = cd bench && CGO_ENABLED=0 $(GO) run -trimpath -pgo=../cmd/cpu.pgo . $(if $(NODES),-nodes '$(NODES)') $(if $(ROUNDS),-rounds '$(ROUNDS)') $(if $(DURATION),-duration '$(DURATION)')

pgo: ## Record anew the profile that guides the compiler
	mkdir -p bin && $(GO) test -trimpath ./internal/cli/load -run '^$$' -bench Invoke -benchtime 5s -cpuprofile cmd/cpu.pgo -o bin/load.test

bench-programs:
	$(BUILD) -o bench/out/ ./cmd/...

bench: bench-programs ## Measure CAIN and etcd in turn; takes NODES, ROUNDS and DURATION
	cd bench && CGO_ENABLED=0 $(GO) build -o out/ ./etcd
	$(BENCH)

bench-long: bench-programs ## Measure an idle cluster, five minutes of load, and 10,000 missions
	$(BENCH) -long

bench-llm: bench-programs ## Measure the model gateway beside a bare proxy; takes NODES, ROUNDS and DURATION
	$(BENCH) -llm

bench-overload: bench-programs ## Time cancellations under each of LOADS: another tenant's costly commands, and large bodies with no key
	$(foreach load,$(or $(LOADS),commands bodies),($(BENCH) $(if $(DURATION),,-duration 30s) -overload $(load)) &&) true

bench-run: ## Measure the start, cancellation and download speed of cainctl run; takes ROUNDS
	$(GO) test -tags sandbox -run '^$$' -bench . -benchtime 1x ./internal/checks/sandbox $(if $(ROUNDS),-rounds '$(ROUNDS)')

RECORDS ?= 100000 1000000

bench-audit: ## Export and verify a journal of each size in RECORDS
	$(GO) build -o bin/bench-audit ./internal/server/audit/bench
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && bin/bench-audit generate "$$dir" $(RECORDS) && \
		for records in $(RECORDS); do bin/bench-audit measure "$$dir/$$records" || exit 1; done

REPORT_RECORDS ?= 1000000

bench-report: build ## Time cainctl's reports on a journal of REPORT_RECORDS records
	$(GO) build -o bin/bench-audit ./internal/server/audit/bench
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && bin/bench-audit report "$$dir" $(REPORT_RECORDS) '$(BIN)/cainctl'

TEST_TAGS = browser,compose,gopls,manual,sandbox,upgrade

lint: ## gofmt, go vet and golangci-lint, tests included
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not gofmt-clean: $$unformatted"; exit 1; }
	$(GO) mod tidy -diff
	$(GO) vet -tags $(TEST_TAGS) ./...
	$(GO) vet -tags chaos,planted ./cmd/... ./internal/failpoint
	cd bench && $(GO) mod tidy -diff
	cd sdk/providers && $(GO) mod tidy -diff
	$(GO) tool preprofile -i cmd/cpu.pgo -o /dev/null
	$(GOLANGCI_LINT) run --build-tags $(TEST_TAGS) ./...
	$(GOLANGCI_LINT) run --build-tags chaos,planted ./cmd/... ./internal/failpoint
	cd bench && $(GOLANGCI_LINT) run .
	cd sdk/providers && $(GOLANGCI_LINT) run .

lint-python: ## mypy, and ruff or else flake8
	sdk/python/lint.sh

evaluate: ## Measure the command assessor and the note scanner on DATA=folder
	$(GO) run ./internal/assess/cmd/evaluate "$(or $(DATA),$(error set DATA to the data folder))"

train: ## Refit the note scanner's weights to notes-train.jsonl in DATA=folder
	$(GO) run ./internal/assess/cmd/train "$(or $(DATA),$(error set DATA to the data folder))/notes-train.jsonl" internal/assess/scan/data/weights.bin

clean:
	rm -rf bin dist jepsen/out bench/out
