# shellcheck shell=bash
# Sourced by the other scripts, from the repository's root.

supported_python() {
  local candidate
  for candidate in python3 python3.12 python3.11; do
    if "$candidate" -c 'import sys, ensurepip; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

create_venv() {
  local python
  if python=$(supported_python); then
    "$python" -m venv --clear .venv
  elif command -v uv >/dev/null; then
    rm -rf .venv
    uv venv --seed --python 3.12 .venv
  else
    echo "scalestudy needs Python 3.11 or 3.12, with its venv module (Debian: python3-venv)." >&2
    echo "Install or \`module load\` one of them, or install uv, and run this again." >&2
    exit 2
  fi
}

# ensure_venv NAME: .venv has this clone and the pins of envs/NAME.txt.
ensure_venv() {
  local stamp=.venv/installed-$1 wanted
  wanted=$(cat envs/pipeline.txt "envs/$1.txt" pyproject.toml | cksum)
  # A virtual environment does not survive being moved.
  if [ "$(cat .venv/made-in 2>/dev/null)" != "$PWD" ] || ! .venv/bin/python -c '' 2>/dev/null; then
    create_venv
    echo "$PWD" >.venv/made-in
  fi
  [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
  echo "Installing envs/$1.txt into .venv; this takes a minute or two, once" >&2
  .venv/bin/python -m pip install --requirement "envs/$1.txt" --editable . >.venv/install.log 2>&1 ||
    { tail -n 20 .venv/install.log >&2; exit 2; }
  echo "$wanted" >"$stamp"
}
