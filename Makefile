# Each target sets up what it needs in .venv. Only Python 3.11+, git and make are required.
PYTHON ?= python3
DIR ?= .
BIN := $(CURDIR)/.venv/bin
export PIP_DISABLE_PIP_VERSION_CHECK = 1

# The task and its folder are text: neither make nor the shell may expand them.
override TASK := $(value TASK)
override DIR := $(value DIR)
export TASK DIR
MAKEOVERRIDES =

.PHONY: run test lint translations pins bench bench-peers bench-scale bench-team endurance test-local test-mcp test-harbor test-acpx

# Not every shell expands the ~ in DIR=~/project. Our variables must not reach a make that the task runs.
run: .venv/installed  ## The demo; or, with TASK="...", that task in DIR, with the options in FLAGS
	@if [ -z "$$TASK" ]; then \
		"$(BIN)/gearshift" demo && echo 'For a task of your own, set a key and: make run TASK="..." DIR=FOLDER' >&2; \
	else \
		case $$DIR in "~" | "~/"*) DIR=$$HOME$${DIR#?} ;; esac; \
		CDPATH= cd -- "$$DIR" && exec env -u TASK -u DIR -u FLAGS -u MAKEFLAGS -u MFLAGS -u MAKELEVEL \
			"$(BIN)/gearshift" run $(FLAGS) -- "$$TASK"; \
	fi

test: .venv/installed-dev  ## The quick tests; it lists those skipped for want of an outside program
	"$(BIN)/pytest" -q -n auto -rfEs

lint: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

translations: .venv/installed-dev  ## Update and compile the Portuguese catalog
	"$(BIN)/python" scripts/update_translations.py

pins: .venv/installed  ## Pin today's versions of every dependency
	"$(BIN)/pip" install -q uv
	"$(BIN)/uv" pip compile -q --upgrade --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		pyproject.toml -o constraints.txt

bench: .venv/installed-dev  ## The bill; GEARSHIFT_WORKLOADS=FOLDER replays recorded conversations
	"$(BIN)/python" -m benchmarks.bill $(FLAGS)

endurance: .venv/installed-dev  ## The long run of the tests that try to break things; about 15 minutes
	GEARSHIFT_ENDURANCE=1 "$(BIN)/pytest" -q --timeout 3600 tests/endurance tests/agent/test_guarantees.py \
		tests/metering/test_race.py tests/metering/test_any_task.py

test-local: .venv/installed-dev  ## Against real Ollama and llama-server; see docs/verification.md
	"$(BIN)/pip" install -q -c constraints.txt -e '.[test-local]'
	GEARSHIFT_LOCAL=1 "$(BIN)/pytest" -v --timeout 3600 tests/local $(FLAGS)

test-mcp: .venv/installed-dev  ## Against real MCP servers from npm and PyPI; see docs/verification.md
	GEARSHIFT_MCP_SERVERS=.venv/mcp-servers "$(BIN)/pytest" -s --timeout 3600 tests/mcp_client/test_real_servers.py

test-harbor: .venv/installed-dev  ## A real `harbor run` against the simulator; needs bwrap, and Python 3.12 as HARBOR_PYTHON
	$(or $(HARBOR_PYTHON),python3.12) -m venv .venv-harbor
	.venv-harbor/bin/pip install -q 'harbor==0.26.*' -e .
	GEARSHIFT_HARBOR="$(CURDIR)/.venv-harbor/bin/harbor" "$(BIN)/pytest" -q --timeout 3600 tests/tune/test_harbor.py

test-acpx: .venv/installed-dev  ## A real ACP client from npm against the simulator
	GEARSHIFT_ACPX=1 "$(BIN)/pytest" -v tests/acp_agent/test_acpx.py

bench-peers: .venv/installed-dev  ## Start, turn and memory beside the peers in GEARSHIFT_PEERS; see docs/speed.md
	"$(BIN)/python" -m benchmarks.peers $(FLAGS)

bench-scale: .venv/installed-dev  ## Every feature at a usual size and at ten times that
	"$(BIN)/python" -m benchmarks.scale $(FLAGS)

bench-team: .venv/installed-dev  ## The team's ledger on a PostgreSQL of its own; about 2 minutes and 4 GB of disk
	"$(BIN)/python" -m benchmarks.team $(FLAGS)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gearshift needs Python 3.11 or later. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install -q -c constraints.txt -e .
	@touch $@

.venv/installed-dev: .venv/installed
	"$(BIN)/pip" install -q -c constraints.txt -e '.[dev]'
	@touch $@
