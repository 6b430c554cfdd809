# Each command does its own set-up on Debian 12. ARGS goes to pytest or bench.py: make test ARGS='--machines arm'

# Debian's, whose packages are the ones installed. It is also faster than one that pyenv has built.
PYTHON ?= /usr/bin/python3
BIN := .venv/bin
SOURCES := $(shell find src/backsaw -type f -not -path '*/__pycache__/*') setup.py inline.h allocator.h loader.c pyproject.toml

.PHONY: demo test sweep bench linux wheel lint test-packages
.NOTPARALLEL:

# Runs the source as it is, so there is nothing to build first.
demo:
	@scripts/install-packages demo
	@mkdir -p build/demo
	clang-22 --target=riscv64-linux-gnu -O2 -S -emit-llvm examples/demo.c -o build/demo/demo.ll
	PYTHONPATH=src $(PYTHON) -m backsaw llc -relocation-model=pic build/demo/demo.ll -o build/demo/demo.s
	@sed -n '/^record_lowest:/,/\.size/p' build/demo/demo.s | grep -v '^\s*\.[a-z]'
	riscv64-linux-gnu-gcc -static -pthread build/demo/demo.s -o build/demo/demo
	qemu-riscv64 build/demo/demo

test: lint test-packages demo .venv/backsaw
	$(BIN)/mypy --strict src
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Every test at full size, on every machine, at both levels.
sweep: test-packages .venv/backsaw
	scripts/install-packages bench
	$(BIN)/pytest -n auto --dist worksteal --sweep $(ARGS)

bench: .venv/backsaw
	scripts/install-packages demo cross bench
	$(BIN)/python benchmarks/bench.py $(ARGS)

# Builds Debian's Linux 6.1 with `backsaw cc`, and boots it.
linux: .venv/backsaw
	scripts/install-packages demo cross linux
	$(BIN)/python -m tests.linux $(ARGS)

# A manylinux wheel for this Python, in dist/. It installs in seconds, and needs no compiler.
wheel:
	scripts/install-packages build
	rm -rf build/lib.* build/bdist.* build/wheel
	$(PYTHON) -m venv build/wheel
	build/wheel/bin/pip install --quiet 'auditwheel>=6' patchelf
	build/wheel/bin/pip wheel --quiet --no-deps --wheel-dir build/wheel .
	PATH="$(CURDIR)/build/wheel/bin:$$PATH" auditwheel repair --strip --wheel-dir dist build/wheel/*.whl

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

test-packages:
	scripts/install-packages demo cross test

.venv/tools: pyproject.toml
	scripts/install-packages build
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --group dev
	touch $@

# pip builds a wheel, with the core compiled by mypyc. The files of an earlier build would go into it too.
.venv/backsaw: .venv/tools $(SOURCES)
	rm -rf build/lib.* build/bdist.*
	$(BIN)/pip install --quiet '.[all]'
	touch $@
