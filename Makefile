BIN := .venv/bin
# Tests start hundreds of Python processes, and none should compile the product again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test docs simulate crashes defects two-workers team-server ledger-fixture lint setup pin bench bench-quality gitlab-requests

demo: setup
	@$(BIN)/darkfactory demo

test: lint
	@sh scripts/setup.sh test
	$(BIN)/pytest -q -n 3 --dist loadscope --no-loadscope-reorder

defects: setup
	$(BIN)/pytest -v -s tests/defects/campaign.py

two-workers:
	@sh scripts/setup.sh test
	$(BIN)/pytest -q -s tests/team/campaign.py

team-server:
	@sh scripts/setup.sh test
	$(BIN)/pytest -q tests/team/recipe.py

ledger-fixture: setup
	@$(BIN)/python -m tests.support.formats

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m scripts.reference
	$(BIN)/mkdocs build --strict

bench: setup
	@$(BIN)/python -m bench $(ONLY)

bench-quality: setup
	@$(BIN)/python -m bench.quality $(ONLY)

gitlab-requests: setup
	@$(BIN)/python -m tests.hosted.measure_requests

simulate: setup
	$(BIN)/python -m tests.simulation

crashes: setup
	@sh scripts/setup.sh test
	$(BIN)/pytest -v -s tests/crashes/campaign.py

setup:
	@sh scripts/setup.sh

pin: setup
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate --output-file requirements.txt pyproject.toml
