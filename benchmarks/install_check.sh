#!/usr/bin/env bash
# Install the committed tree from a wheel and from a git URL, and run it away from the checkout.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir agents
echo 'raise ImportError("this is not the agents package of nsenv")' > agents/__init__.py
git clone --quiet "$checkout" clone
python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir dist ./clone

for source in dist/nsenv-*.whl "git+file://$checkout"; do
    venv/bin/pip uninstall --quiet --yes nsenv
    venv/bin/pip install --quiet -c clone/constraints.txt "$source"
    rm -rf results
    venv/bin/nsenv compare --env nsenv/Quadratic-v0 --agent tracker --agent restarted-ogd --out results
    venv/bin/nsenv report results
    venv/bin/python -c "import nsenv; print(nsenv.compare('svr', 'nsenv/Pricing-v0', seeds=2))"
    # Without the rl extra, training must fail and name the command that installs it.
    { venv/bin/nsenv train --algo ppo --env nsenv/Quadratic-v0 --out policy 2>&1 || true; } |
        grep 'pip install'
done
echo "Both installs work."
