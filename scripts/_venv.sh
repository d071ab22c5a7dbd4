# shellcheck shell=bash
# Sourced by the other scripts, from the repository's root. docs/install.md describes what it does.

source scripts/_python.sh

# A virtual environment survives neither being moved nor an upgrade of its Python to another 3.x.
venv_works() {
  [ "$(cat .venv/made-in 2>/dev/null)" = "$PWD" ] &&
    .venv/bin/python -I -c 'import os, sys; os.stat(".venv/lib/python%d.%d" % sys.version_info[:2])' 2>/dev/null
}

fingerprint() { cat envs/pipeline.txt "envs/$1.txt" pyproject.toml | cksum; }

is_installed() {
  venv_works && [ ! -e .venv/unfinished ] &&
    [ "$(cat ".venv/installed-$1" 2>/dev/null)" = "$(fingerprint "$1")" ]
}

install_venv() {
  local python
  if ! venv_works; then
    python=$(get_python) || return
    "$python" -m venv --clear --without-pip .venv || return 2
    echo "$PWD" >.venv/made-in
  fi
  echo "Installing envs/$1.txt into .venv; this takes about half a minute, once" >&2
  .venv/bin/python -E scripts/installer/packages.py "envs/$1.txt" || return
  fingerprint "$1" >".venv/installed-$1"
}

# ensure_venv NAME: .venv has this clone and the pins of envs/NAME.txt.
ensure_venv() {
  is_installed "$1" || (
    trap 'echo "The installation was interrupted. Run the same command to take it up again." >&2; exit 130' INT
    # A second call waits for the first. Some clusters' file systems have no locks.
    flock 9 2>/dev/null || true
    is_installed "$1" || install_venv "$1"
  ) 9>.venv.lock || exit
}
