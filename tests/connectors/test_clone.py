"""What differs between two commits of a dbt project, and which commit made a change to compiled SQL."""

from dataclasses import replace
from datetime import timedelta

import pytest

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.clone import Project, Role
from analysis.clone.edits import ProjectComparison, chained
from analysis.clone.nodes import catalog_nodes, unseen_edits
from analysis.errors import HeadwaterError
from analysis.evidence.origins import NoCommitReason
from connectors.authorship import Authorship
from connectors.clone import projects
from connectors.clone.files import ProjectFile, parse
from connectors.clone.history import ProjectHistory
from connectors.clone.projects import Layout, ProjectReader
from connectors.git import GitOptions, Repository
from tests.catalogs import table
from tests.repositories import BEN, Repo

PYTHON, SEED, MODEL, MACROS = "models/scored.py", "seeds/rates.csv", "models/fees.sql", "macros/money.sql"
SETTINGS = "dbt_project.yml"
CODE = 'def model(dbt, session):\n    return dbt.ref("rates").limit(5)\n'
RATES = "id,rate,note\n1,0.5,alpha\n2,0.7,beta\n"


def macro(name, body):
    return f"{{% macro {name}(x) %}}{body}{{% endmacro %}}\n"


def node(file, template="", compiled="", columns="id rate note", package="shop"):
    properties = (("dbt_file_path", file), ("dbt_package_name", package), ("manifest_adapter", "redshift"))
    asset = table(file.partition("/")[2].partition(".")[0], columns, platform="dbt", properties=properties)
    return replace(asset, sql=(Sql(compiled or template, template),) if template else ())


def edit_between(asset, before, after):
    """Compares two sets of files, with no git."""
    sources, versions, layout = {}, [], Layout("shop", "", {})
    for number, files in enumerate((before, after)):
        parsed = {}
        for path, text in files.items():
            parsed |= parse(ProjectFile(layout.role(path), "shop", path, str(hash(text))), text)
        sources |= {source.definition: source for source in parsed.values()}
        versions.append(Project(str(number), ("shop",), {k: one.definition for k, one in parsed.items()}))
    catalog = Catalog([asset])
    return ProjectComparison(catalog, *versions, sources.get).edit(*catalog_nodes(catalog))


def told(edit):
    return [c.summary.partition(": ")[2].partition(" (merged")[0] for c in edit.changes] if edit else []


@pytest.mark.parametrize(
    ("code", "is_change"),
    [
        (
            '"Doc."\n# Why.\ndef model(dbt,session):\n  "Doc."\n  return (dbt.ref(\'rates\')\n.limit(5))',
            False,
        ),
        (CODE.replace("5", "6"), True),
        (CODE.replace("rates", "rates # x"), True),
        (CODE + "def broken(:", True),
        (CODE + 'pattern = "\\d"', True),
    ],
)
def test_only_a_change_to_what_python_does_counts(code, is_change):
    edit = edit_between(node(PYTHON), {PYTHON: CODE}, {PYTHON: code})
    assert told(edit) == ["its Python code changed"] * is_change


def test_a_credential_is_left_out_of_the_diff():
    lines = ['API_KEY = "madeup"', 'get("https://ada:madeup@host")', 'h = {"Authorization": "Bearer madeup"}']
    edit = edit_between(node(PYTHON), {PYTHON: CODE}, {PYTHON: CODE + "\n".join(lines)})
    assert "+API_KEY" in edit.diff and "madeup" not in edit.diff


def test_a_model_that_changes_its_language_is_a_change():
    edit = edit_between(node(PYTHON), {PYTHON: CODE}, {"models/scored.sql": "select 1"})
    assert told(edit) == ["it is now a SQL model, not a Python model"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"ID",rate,note\r\n2,"0.7",beta\r\n\r\n1,0.5,alpha', []),
        ("note;id;rate\nalpha;1;0.5\nbeta;2;0.7\n", []),
        (RATES.replace("0.7", "0.8"), ["its seed has 1 row changed in `rate`"]),
        (RATES + "2,0.7,beta\n", ["its seed has 1 row added"]),
        ("id,rate,note\n", ["its seed has 2 rows removed"]),
        (RATES.replace("note", "remark"), ["column `note` was renamed to `remark`"]),
        ("id,rate,zone\n1,0.5,x\n2,0.7,y\n", ["column `note` was removed", "column `zone` was added"]),
        (RATES.partition("\n")[2], ["its seed file has none of the columns that it had"]),
        (RATES + "3,1,a,b\n", ["its seed file changed, and the two versions could not be compared"]),
        (None, ["its seed file changed, and the two versions could not be compared"]),
    ],
)
def test_a_seed_is_compared_by_its_rows(text, expected):
    assert told(edit_between(node(SEED), {SEED: RATES}, {SEED: text})) == expected


def test_a_column_that_returns_with_other_values_is_not_just_a_revert():
    def between(old, new):
        return edit_between(node(SEED), {SEED: old}, {SEED: new})

    narrow, other = "id,rate\n1,0.5\n2,0.7\n", RATES.replace("beta", "gamma")
    steps, _ = chained(
        between(narrow, other).changes, between(RATES, narrow).changes, lambda _: between(RATES, other)
    )
    assert [step.kind for step in steps] == ["column_added", "seed_changed"]


OUTER = macro("outer", "{{ inner(x) }}")
INNER = macro("inner", "{{ x }} / 100")
DISPATCH = macro("outer", "{{ return(adapter.dispatch('outer')(x)) }}")


@pytest.mark.parametrize(
    ("template", "file", "before", "after", "named"),
    [
        ("{{ outer('a') }}", MACROS, OUTER + INNER, OUTER + INNER.replace("100", "10"), "macro `inner`"),
        ("{{ shop.inner('a') }}", MACROS, INNER, "", "macro `inner`"),
        ("{{ inner('a') }}", MACROS, INNER, macro("inner", "{# Why. #}\n {{- x }}/100 -- cents\n"), ""),
        ("{{ inner('a') }}", MACROS, INNER + OUTER, macro("outer", "1") + INNER, ""),
        ("{# {{ inner('a') }} #} inner(a)", MACROS, INNER, "", ""),
        ("{{ inner('a') }}", MACROS, macro("inner", "'a'"), macro("inner", "'A'"), "macro `inner`"),
        (
            "{{ outer(1) }}",
            MACROS,
            DISPATCH,
            DISPATCH + macro("postgres__outer", "1"),
            "macro `postgres__outer`",
        ),
        ("{{ outer(1) }}", MACROS, DISPATCH, DISPATCH + macro("bigquery__outer", "1"), ""),
        ("{{ var('day', 1) }}", SETTINGS, "vars: {}", "vars: {shop: {day: 2}}", "var `day`"),
        (
            "{{ var('day') }}",
            SETTINGS,
            "vars: {day: 2024-01-01}",
            "vars: {shop: {day: '2024-01-01'}, b: 1}",
            "",
        ),
        (
            "{{ var('a') }}",
            SETTINGS,
            "vars: {a: \"{{ var('b') }}\", b: 1}",
            "vars: {a: \"{{ var('b') }}\", b: 2}",
            "var `b`",
        ),
        (
            "{{ dbt_utils.pivot() }}",
            "packages.yml",
            "packages: [{git: 'https://madeup@host/dbt-utils.git', revision: 1.0.0}]",
            "packages: [{git: 'https://madeup@host/dbt-utils.git', revision: 1.1.0}]",
            "package `dbt_utils`",
        ),
    ],
)
def test_an_uncompiled_model_changes_with_what_it_uses(template, file, before, after, named):
    edit = edit_between(node(MODEL, template), {file: before}, {file: after})
    assert told(edit) == [f"the {named}, which it uses, changed"] * bool(named)


def test_only_what_can_be_edited_unseen_is_a_blind_spot():
    plain = node("models/plain.sql", "{{ config(a=1) }} {% if is_incremental() %}{{ ref('x') }}{% endif %}")
    catalog = Catalog([plain, node(MODEL, "{{ inner(1) }}", "select 1"), node(SEED, package="other")])
    assert unseen_edits(catalog, held=["shop", "other"]) == ()
    [sentence] = unseen_edits(catalog, held=["shop"])
    assert "edits to 1 seed. That is `rates`." in sentence and "named `other`" in sentence


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "dbt")
    files = {
        SETTINGS: "name: shop\nvars: {floor: 5, net: false}",
        "packages.yml": "packages: [{package: dbt-labs/dbt_utils, version: ['>=1.0.0']}]",
        "package-lock.yml": "packages: [{package: dbt-labs/dbt_utils, version: 1.0.0}]",
        "models/paid.sql": "select * from t where kind = 'paid'",
        MACROS: OUTER + INNER,
        PYTHON: CODE,
        SEED: RATES,
    }
    repo.commit({f"shop/{path}": text for path, text in files.items()})
    return repo


def commit(repo, path, old, new, **more):
    return repo.commit({f"shop/{path}": (repo.path / "shop" / path).read_text().replace(old, new)}, **more)


def origin(repo, template, old, new, days=0):
    before, after = (Catalog([node(MODEL, template, sql, "fee")]) for sql in (old, new))
    hint = clue(before, after, diff(before, after)[0], repo.now + timedelta(days=days))
    found = Authorship(GitOptions(repo.path), {}).finder(after)(hint)
    return found.commit and (found.commit.sha, found.file.removeprefix("shop/"))


def test_a_nested_macro_or_var_is_traced_to_the_commit_that_shows_the_change(repo):
    template = "select {{ outer('a') }} as fee from t where a > {{ var('floor') }}"
    sql = "select a / {} as fee from t where a > {}".format
    repo.switch("work", new=True)
    of_macro = commit(repo, MACROS, "100", "10", by=BEN)
    repo.switch("main")
    of_var = commit(repo, SETTINGS, "5", "7")
    repo.merge("work")
    commit(repo, MACROS, "10", "3")
    assert origin(repo, template, sql(100, 5), sql(10, 5)) == (of_macro, MACROS)
    assert origin(repo, template, sql(10, 5), sql(10, 7), days=90) == (of_var, SETTINGS)
    assert origin(repo, template, sql(10, 9), sql(10, 7)) is None  # By `--vars`.
    assert origin(repo, template, sql(10, 7), sql(100, 7)) is None  # The clone lacks the revert.


def test_an_ephemeral_parent_is_traced(repo):
    sha = commit(repo, "models/paid.sql", "'paid'", "'sent'")
    sql = (
        "with __dbt__cte__paid as (select * from t where kind = '{}') select fee from __dbt__cte__paid".format
    )
    assert origin(repo, "select fee from {{ ref('paid') }}", sql("paid"), sql("sent")) == (
        sha,
        "models/paid.sql",
    )


def test_an_edit_that_shows_no_words_is_named_only_if_nothing_else_can_have_done_it(repo):
    sha = commit(repo, "package-lock.yml", "1.0.0", "1.3.0")
    template, old, new = (
        "select {{ dbt_utils.key('a') }}",
        "select md5(a) fee from t",
        "select sha1(a) fee from t",
    )
    assert origin(repo, template, old, new) == (sha, "package-lock.yml")
    assert origin(repo, template, old, new, days=30) is None
    assert origin(repo, template + "{{ env_var('X') }}", old, new) is None
    assert origin(repo, "select {{ outer('a') }}", old, new) is None
    flag = commit(repo, SETTINGS, "false", "true")
    assert origin(repo, "{% if var('net') %}{% endif %}", old, new) == (flag, SETTINGS)
    assert origin(repo, template + "{{ var('net') }}", old, new) is None


@pytest.mark.parametrize(
    ("file", "old", "new"), [(SEED, "note", "zone"), (PYTHON, "limit(5)", 'add("zone")')]
)
def test_a_column_that_the_catalog_shows_first_has_the_commit_of_its_file(repo, file, old, new):
    sha = commit(repo, file, old, new)
    commit(repo, file, "0.5" if file == SEED else "session", "later")
    before, after = (Catalog([node(file, columns=columns)]) for columns in ("id", "id zone"))
    hint = clue(before, after, diff(before, after)[0], repo.now)
    assert Authorship(GitOptions(repo.path), {}).finder(after)(hint).commit.sha == sha


def look(path, before, asset):
    """Returns what has changed for the asset since `before`, and the origin of that."""
    reader, catalog = ProjectReader(Repository(GitOptions(path))), Catalog([asset])
    [held] = catalog_nodes(catalog)
    after = reader.follow(before, reader.repository.tip(), [before.node_key(held.package, held.name)])
    edit = ProjectComparison(catalog, before, after, reader.source).edit(held)
    return told(edit), edit and ProjectHistory(reader).of_edit(before, after, edit.keys)


def first_look(repo):
    return ProjectReader(Repository(GitOptions(repo.path))).read(repo.git("rev-parse", "HEAD"))


def test_a_file_is_followed_through_a_rename(repo):
    before = first_look(repo)
    repo.commit({f"shop/{SEED}": None, "shop/seeds/tariffs.csv": RATES})
    assert look(repo.path, before, node(SEED)) == ([], None)
    sha = commit(repo, "seeds/tariffs.csv", "beta", "bet")
    changes, found = look(repo.path, before, node(SEED))
    assert (changes, found.commit.sha) == (["its seed has 1 row changed in `note`"], sha)


def test_a_history_that_is_lost_or_rewritten_still_shows_the_edit_but_no_wrong_commit(repo, tmp_path):
    commit(repo, PYTHON, "5", "6")
    sha = commit(repo, PYTHON, "6", "7")
    before = first_look(repo)
    repo.git("reset", "--hard", f"{sha}~")
    for path in (repo.path, repo.clone(tmp_path / "shallow", "--depth=1")):
        changes, found = look(path, before, node(PYTHON))
        assert (changes, found.commit, found.why) == (
            ["its Python code changed"],
            None,
            NoCommitReason.REWRITTEN,
        )
        assert look(path, before, node(SEED)) == ([], None)


def test_a_look_reads_only_the_files_that_changed_and_refuses_broken_settings(repo, monkeypatch):
    before, read = first_look(repo), []
    monkeypatch.setattr(projects, "parse", lambda file, text: read.append(file) or parse(file, text))
    commit(repo, PYTHON, "5", "6")
    look(repo.path, before, node(SEED))
    assert [file.path for file in read if file.role is not Role.SQL] == [f"shop/{PYTHON}"]
    commit(repo, SETTINGS, "}", "")
    with pytest.raises(
        HeadwaterError, match=r"shop/dbt_project\.yml and its list of packages are valid YAML"
    ):
        look(repo.path, before, node(SEED))
