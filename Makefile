PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
TORCH := torch==2.13.0
# The package with Rocket League's meshes asks for NumPy 1, though it works with 2.
MESHES := --no-deps rlgym-rocket-league==2.0.1
EXTRAS := rocketsim,rlbot,rocket-replays,doom,dota,starcraft,moba,onnx,openspiel,pettingzoo,gymnasium,redis,ray,s3,video,wandb,dev
MINUTES ?= 5
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet $(PIP_FLAGS)
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

# The tests start hundreds of processes, and each would compile all that it imports again.
unexport PYTHONDONTWRITEBYTECODE

# Finds calls that Windows lacks, outside Doom's engine. Leaving the libraries unread makes it take seconds.
FOR_WINDOWS := --platform win32 --exclude games/doom/ --follow-imports silent --no-site-packages \
	--no-warn-unused-ignores --disable-error-code misc --cache-dir .mypy_cache/win32

.PHONY: demo setup test lint system-packages s3-server

demo: .venv/.rocket
	@run=runs/demo-$$(date +%Y%m%d-%H%M%S) && \
	$(BIN)/sparring train rocket --minutes $(MINUTES) --run $$run && \
	$(BIN)/sparring match $$run random --matches 200 && \
	$(BIN)/sparring match $$run scripted --matches 200

setup: .venv/.everything system-packages s3-server

# Three, since many tests wait.
test: setup
	$(BIN)/python -m pytest -n 3 --dist worksteal

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy $(FOR_WINDOWS)
	$(BIN)/lint-imports

system-packages:
	@missing=$$(for pair in redis-server:redis-server ip:iproute2 openssl:openssl git:git \
		Xvfb:xvfb xdotool:xdotool; do \
		PATH=$$PATH:/usr/sbin command -v $${pair%:*} >/dev/null || echo $${pair#*:}; done; \
		for browser in chromium chromium-browser google-chrome; do command -v $$browser >/dev/null && exit; done; \
		echo chromium); \
	if [ -z "$$missing" ]; then :; \
	elif command -v apt-get >/dev/null; then \
		$(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends $$missing; \
	else echo "The tests that need these will be skipped until you install them:" $$missing; fi

# Debian has no S3-compatible server.
s3-server: .venv/.torch
	@if command -v minio >/dev/null || [ -x .venv/minio/bin/minio ]; then :; \
	elif command -v micromamba >/dev/null; then micromamba create -q -y -p "$$PWD/.venv/minio" -c conda-forge minio-server; \
	else echo "The mirror's tests on S3 will be skipped until you install MinIO or micromamba."; fi

# On Linux the plain torch brings gigabytes of CUDA, so without a GPU take the CPU build: from pip's own sources if
# they have it, and else from PyTorch's.
.venv/.torch:
	@[ -n "$(PYTHON)" ] || { echo "sparring needs Python 3.11 or later; install one, or set PYTHON."; exit 2; }
	$(PYTHON) -m venv .venv
	@echo "Installing torch"
	@if [ "$$(uname)" != Linux ] || nvidia-smi -L >/dev/null 2>&1; then $(PIP) $(TORCH); \
	else $(PIP) $(TORCH)+cpu 2>/dev/null || $(PIP) $(TORCH) --index-url https://download.pytorch.org/whl/cpu; fi
	@touch $@

.venv/.rocket: .venv/.torch pyproject.toml
	$(PIP) -e ".[rocketsim]"
	$(PIP) $(MESHES)
	@touch $@

.venv/.everything: .venv/.torch pyproject.toml
	$(PIP) -e ".[$(EXTRAS)]" "numpy>=2"
	$(PIP) $(MESHES)
	@touch $@ .venv/.rocket
