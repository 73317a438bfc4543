#!/usr/bin/env bash
# The step of action.yml: runs `reachguard check` in the current folder, with the inputs in INPUT_* variables.
set -euo pipefail
root=$(dirname "$0")/..

# `read` drops the spaces around each line, and keeps those inside it.
paths=()
while read -r path; do
  [[ -z $path ]] || paths+=("$path")
done <<<"${INPUT_PATHS:-}"

# GitHub does not enforce `required` for an action's inputs.
if ((${#paths[@]} == 0)); then
  echo "::error::The input 'paths' is empty. Name the files or folders to check, one to a line."
  exit 2
fi

flags=(--output=github)
while read -r pattern; do
  [[ -z $pattern ]] || flags+=("--exclude=$pattern")
done <<<"${INPUT_EXCLUDE:-}"
case ${INPUT_RENDER:-true} in
  true) ;;
  false) flags+=(--no-render) ;;
  *)
    echo "::error::The input 'render' must be true or false."
    exit 2
    ;;
esac

# GitHub gives an action its source alone. Installing builds it.
[[ -f $root/dist/main.js ]] || (cd "$root" && npm ci --include=dev --ignore-scripts=false --no-audit --no-fund >&2)

exec node "$root/dist/main.js" check "${flags[@]}" \
  ${INPUT_STATE:+"--state=$INPUT_STATE"} \
  ${INPUT_POLICY:+"--policy=$INPUT_POLICY"} \
  ${INPUT_NAMESPACE:+"--namespace=$INPUT_NAMESPACE"} \
  ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"} \
  -- "${paths[@]}"
