name: Headwater check
description: Compares two dbt manifests, and keeps one comment on the pull request up to date with what the edit reaches.

inputs:
  before:
    description: The manifest.json, or DataHub metadata file, from before the edit.
    required: true
  after:
    description: The same from after it.
    required: true
  before-project:
    description: The dbt project that `before` was built from, if the manifest is not in its target folder.
  after-project:
    description: The same for `after`.
  database-url:
    description: The bot's database, to check against its mirror of the catalog. Read access is enough.
  catalog:
    description: DataHub metadata files to check against instead, one on each line.
  warehouse-url:
    description: A read-only warehouse, in which the old and the new SQL are run and compared.
  config:
    description: A headwater.toml.
  policy:
    description: Policy packs, one on each line.
  fail-on-could-not-tell:
    description: Whether the verdict "could not tell" fails the step. "Blocked" always does.
    default: "true"
  name:
    description: Tells apart the comments of several checks on one pull request.
    default: check
  token:
    description: Writes the comment. With an empty one, no comment is written.
    default: ${{ github.token }}
  author:
    description: The login that the token comments as. Only another GitHub App's token needs it.
    default: github-actions[bot]
  python:
    description: Python 3.11 or later.
    default: python3

outputs:
  verdict:
    description: clear, could_not_tell, blocked or error.
    value: ${{ steps.check.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Install Headwater
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        test -x "$RUNNER_TEMP/headwater/bin/headwater" && exit
        "$PYTHON" -P -m venv "$RUNNER_TEMP/headwater"
        "$RUNNER_TEMP/headwater/bin/pip" install --quiet --disable-pip-version-check --no-compile \
          --constraint "$GITHUB_ACTION_PATH/requirements-dev.txt" "$GITHUB_ACTION_PATH"
    - name: Check
      id: check
      shell: bash
      env:
        INPUT_BEFORE: ${{ inputs.before }}
        INPUT_AFTER: ${{ inputs.after }}
        INPUT_BEFORE_PROJECT: ${{ inputs.before-project }}
        INPUT_AFTER_PROJECT: ${{ inputs.after-project }}
        INPUT_DATABASE_URL: ${{ inputs.database-url }}
        INPUT_CATALOG: ${{ inputs.catalog }}
        INPUT_WAREHOUSE_URL: ${{ inputs.warehouse-url }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_FAIL_ON_COULD_NOT_TELL: ${{ inputs.fail-on-could-not-tell }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_AUTHOR: ${{ inputs.author }}
      # With -P, no file in the pull request can pass for a module.
      run: '"$RUNNER_TEMP/headwater/bin/python" -P -m headwater.github_action'
