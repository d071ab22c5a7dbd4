# shellcheck shell=bash
# Sourced by _venv.sh: find a Python for .venv, or fetch one into .python, without root.

# The frameworks' environments are made with this Python too, and they need its ensurepip.
is_suitable() {
  "$1" -c 'import sys, ensurepip; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

find_python() {
  local candidate version
  for candidate in python3 python3.12 python3.11; do
    is_suitable "$candidate" && echo "$candidate" && return
  done
  # Written last, and with the path, since a conda environment cannot be moved either.
  if [ "$(cat .python/made-in 2>/dev/null)" = "$PWD" ]; then
    is_suitable .python/env/bin/python && echo "$PWD/.python/env/bin/python" && return
  fi
  for version in 3.12 3.11; do
    candidate=$(uv python find --system "$version" 2>/dev/null) &&
      is_suitable "$candidate" && echo "$candidate" && return
  done
  return 1
}

fetch_with_conda() {
  local conda
  for conda in micromamba mamba conda; do
    command -v "$conda" && rm -rf .python/env &&
      "$conda" create --yes --prefix "$PWD/.python/env" --override-channels --channel conda-forge python=3.12 &&
      return
  done
  return 1
}

# py-rattler is conda's machinery as a library. This is its last version that runs on Python 3.8.
fetch_with_rattler() {
  local python options=(--only-binary :all: --target .python/tools/lib py-rattler==0.25.0)
  for python in python3 python python3.{15,14,13,12,11,10,9,8}; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null || continue
    rm -rf .python/env .python/tools
    if "$python" -m venv .python/tools; then
      .python/tools/bin/python -m pip install "${options[@]}"
    elif "$python" -m pip --version; then
      "$python" -m pip install "${options[@]}"
    elif command -v uv; then
      uv pip install --python "$python" "${options[@]}"
    else
      continue
    fi && PYTHONPATH=.python/tools/lib "$python" scripts/installer/conda_python.py .python/env .python/tools/cache
    return
  done
  return 1
}

fetch_python() {
  if fetch_with_conda || fetch_with_rattler; then
    echo "$PWD" >.python/made-in
  elif command -v uv; then
    UV_PYTHON_INSTALL_BIN=0 uv python install 3.12
  fi
  rm -rf .python/tools
}

# Prints the Python to make .venv with.
get_python() {
  find_python && return
  echo "Found no Python 3.11 or 3.12 with its venv module; fetching Python 3.12, once" >&2
  rm -rf .python
  mkdir .python
  fetch_python >.python/install.log 2>&1 </dev/null || true
  find_python && return
  tail -n 15 .python/install.log >&2
  echo "scalestudy needs Python 3.11 or 3.12, with its venv module (Debian: python3-venv), and could not fetch one." >&2
  echo "Fetching needs access to conda-forge, and either micromamba, mamba, conda, or Python 3.8 or later with pip." >&2
  echo "Install or \`module load\` one of these, and run this again. The full log is .python/install.log." >&2
  return 2
}
