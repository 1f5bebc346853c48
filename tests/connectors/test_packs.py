import re
from pathlib import Path

import pytest

from analysis.errors import HeadwaterError
from analysis.policy import Citation, Level, Pack
from connectors.packs import load_pack, shipped

MANUAL = (Path(__file__).parents[2] / "docs" / "reference" / "packs.md").read_text(encoding="utf-8")
EXAMPLE = MANUAL.split("```yaml\n")[1].split("```")[0]
SMALL = """\
name: Ours
duties:
  review:
    text: Ask first.
    citation: Policy 1
attributes:
  race:
    tier: prohibited
    citation: Policy 2
"""
SHIPPED = ("employment_us", "ecoa", "canada", "eu_ai_act")


def saved_pack(folder: Path, text: str | bytes) -> Pack:
    (folder / "ours.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_pack("ours.yaml", folder)


def tiers(name: str) -> dict[str, Level]:
    pack = load_pack(name, Path())
    return {each.attribute: each.level for each in pack.restrictions + pack.watched}


def entry(attribute: str, more: str = "") -> str:
    return f"  {attribute}: {{tier: examine, citation: Policy 3, {more}}}\n"


def test_four_packs_ship() -> None:
    assert shipped() == SHIPPED


@pytest.mark.parametrize("name", SHIPPED)
def test_every_pack_prohibits_race_and_religion_and_watches_protected_attributes(name: str) -> None:
    assert tiers(name)["race"] is tiers(name)["religion"] is Level.PROHIBITED
    watched = {each.attribute: each.level for each in load_pack(name, Path()).watched}
    assert watched.pop("protected attribute") is Level.EXAMINE
    assert watched == ({"personal data": Level.EXAMINE} if name == "eu_ai_act" else {})


def test_us_employment_is_milder_on_marital_status() -> None:
    found = tiers("employment_us")
    assert found["marital status"] is Level.EXAMINE
    assert found["age"] is found["sex"] is found["disability"] is Level.PROHIBITED


def test_the_eu_pack_rests_no_ban_on_the_ai_act() -> None:
    banned = [each for each in load_pack("eu", Path()).restrictions if each.level is Level.PROHIBITED]
    assert banned
    assert all("AI Act" not in each.citation.text and "not the AI Act" in each.note for each in banned)


@pytest.mark.parametrize("name", SHIPPED)
def test_no_label_takes_a_coverage_flag_for_an_attribute(name: str) -> None:
    words = {"public", "health", "coverage", "flag", "code", "status", "origin", "color", "class"}
    labels = [label for each in load_pack(name, Path()).restrictions for label in each.labels]
    assert [label for label in labels if set(label.split()) <= words] == []


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_texts_fit_a_card(name: str) -> None:
    pack = load_pack(name, Path())
    for each in pack.restrictions + pack.watched:
        assert len(each.citation.text) <= 45
        assert each.duties
        assert all(len(duty.text) <= 160 and len(duty.citation.text) <= 45 for duty in each.duties)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("US-Employment", "employment_us"),
        ("employment-us", "employment_us"),
        (" ECOA ", "ecoa"),
        ("chra", "canada"),
        ("EU AI Act", "eu_ai_act"),
        ("eu", "eu_ai_act"),
    ],
)
def test_other_spellings_find_a_pack(typed: str, meant: str) -> None:
    assert load_pack(typed, Path()).id == meant


def test_an_unknown_name_gets_a_suggestion_and_the_list() -> None:
    with pytest.raises(HeadwaterError, match=r"did you mean canada\? The packs are employment_us, ecoa"):
        load_pack("canda", Path())


def test_a_missing_file_or_a_folder_is_named(tmp_path: Path) -> None:
    with pytest.raises(HeadwaterError, match=r"gone\.yml does not exist"):
        load_pack("gone.yml", tmp_path)
    (tmp_path / "folder.yaml").mkdir()
    with pytest.raises(HeadwaterError, match=r"folder\.yaml is a directory"):
        load_pack("folder.yaml", tmp_path)


def test_a_file_named_like_a_shipped_pack_keeps_an_id_of_its_own(tmp_path: Path) -> None:
    (tmp_path / "ecoa.yaml").write_text(SMALL)
    pack = load_pack("./ecoa.yaml", tmp_path)
    assert pack.id == "ecoa.yaml"
    assert load_pack(pack.id, tmp_path) == pack


def test_the_manuals_example_extends_the_vocabulary(tmp_path: Path) -> None:
    pack = saved_pack(tmp_path, EXAMPLE)
    race, postcode = pack.restrictions
    assert {"race", "ethnicity", "demographic_group", "urn:li:glossaryTerm:7f3a9c"} <= set(race.labels)
    assert race.duties[0].citation == Citation("Lending policy § 4", checked=False)
    assert (postcode.level, postcode.labels) == (Level.CONDITIONAL, ("postcode", "zip code", "postal code"))
    assert pack.watched[0].labels == ("sensitive",)
    assert "demographic_group" not in saved_pack(tmp_path, SMALL).restrictions[0].labels


@pytest.mark.parametrize("name", SHIPPED)
def test_the_manual_states_each_tier_and_what_was_checked(name: str) -> None:
    rows = [line.strip("| ").split(" | ") for line in MANUAL.splitlines() if line.startswith("| ")]
    column = SHIPPED.index(name) + 1
    stated = {row[0]: row[column] for row in rows if len(row) == 5 and row[0] != "Attribute"}
    assert {attribute: tier for attribute, tier in stated.items() if tier != "–"} == tiers(name)
    _, checked, _, unchecked = next(row for row in rows if len(row) == 4 and row[0] == f"`{name}`")
    pack = load_pack(name, Path())
    for each in pack.restrictions + pack.watched:
        for citation in (each.citation, *(duty.citation for duty in each.duties)):
            assert citation.text in (checked if citation.checked else unchecked)


def test_any_label_names_its_attribute(tmp_path: Path) -> None:
    pack = saved_pack(tmp_path, SMALL + entry("Gender") + entry("marital_status"))
    assert [each.attribute for each in pack.restrictions] == ["race", "sex", "marital status"]


def test_a_name_near_a_known_one_is_new_once_it_has_labels(tmp_path: Path) -> None:
    assert saved_pack(tmp_path, SMALL + entry("region", "labels: area")).restrictions[1].labels == (
        "region",
        "area",
    )


def test_duties_come_in_the_order_named(tmp_path: Path) -> None:
    text = SMALL.replace("attributes:", "  log: {text: Log it., citation: P}\nattributes:")
    race, age = saved_pack(tmp_path, text + entry("age", "duties: [log, review]")).restrictions
    assert [duty.text for duty in race.duties] == ["Ask first.", "Log it."]
    assert age.duties == race.duties[::-1]


def test_booleans_and_numbers_read_as_text(tmp_path: Path) -> None:
    text = SMALL.replace("Ours", "no").replace("Policy 2", "1002.10") + "    checked: yes\n"
    pack = saved_pack(tmp_path, text + entry("on", "labels: [007, off]"))
    assert pack.name == "no"
    assert pack.restrictions[0].citation == Citation("1002.10", checked=True)
    assert pack.restrictions[1].labels == ("on", "007", "off")


def test_anchors_and_merges_save_repetition(tmp_path: Path) -> None:
    text = SMALL.replace("race:", "race: &ban") + "  sex: *ban\n  age: {tier: examine, <<: *ban}\n"
    _, sex, age = saved_pack(tmp_path, text).restrictions
    assert (sex.level, age.level, age.citation.text) == (Level.PROHIBITED, Level.EXAMINE, "Policy 2")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path: Path, encoding: str) -> None:
    assert saved_pack(tmp_path, EXAMPLE.replace("\n", "\r\n").encode(encoding)) == saved_pack(
        tmp_path, EXAMPLE
    )


def test_keys_and_tiers_read_in_any_case_and_a_blank_key_is_left_out(tmp_path: Path) -> None:
    text = (
        SMALL.replace("tier: prohibited", "Tier: Prohibited\n    note:") + "Applies To: Loans\nwatched: ~\n"
    )
    assert saved_pack(tmp_path, text) == saved_pack(tmp_path, SMALL + "applies_to: Loans\n")


def test_no_break_spaces_read_as_spaces(tmp_path: Path) -> None:
    assert saved_pack(tmp_path, EXAMPLE.replace(" ", "\xa0")) == saved_pack(tmp_path, EXAMPLE)


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("", 1, "is empty"),
        ("# Later.\n---\n", 1, "is empty"),
        ("- race\n", 1, "must hold `key: value` lines"),
        (SMALL.replace("Policy 2", "Policy: 2"), 9, "not valid YAML"),
        (SMALL.replace("Ours", '"Ours'), 10, "on line 1"),
        (SMALL.replace("    tier", "\ttier"), 8, "a tab"),
        (SMALL.replace("Ask", "A\x07sk"), 4, "control character"),
        (SMALL.replace("Ask", '"\\UFFFFFFFF" '), 4, "not valid YAML"),
        (SMALL.replace("Policy 2", "§ 2").encode("cp1252"), 9, "Save the file as UTF-8"),
        (SMALL + "---\n" + SMALL, 11, "second YAML document"),
        (SMALL.replace("attributes", "atributes"), 6, "Did you mean attributes?"),
        (SMALL + "    colour: red\n", 10, "Use one of: tier, citation"),
        (SMALL.replace("prohibited", "prohibted"), 8, "Did you mean prohibited?"),
        (SMALL.replace("prohibited", "banned"), 8, "prohibited, conditional, examine"),
        (SMALL.replace("Policy 2", ""), 7, "'race' has no citation"),
        (SMALL.replace("    citation: Policy 1\n", ""), 3, "'review' has no citation"),
        ("name: Ours\nattributes:\n" + entry("race"), 1, "has no duties"),
        (SMALL.split("attributes")[0] + "attributes: {}\n", 6, "'attributes' is empty"),
        (SMALL + "    duties: []\n", 10, "Name at least one"),
        (SMALL + "    duties: [reveiw]\n", 10, "Did you mean review?"),
        (SMALL + "    tier: examine\n", 10, "already on line 8"),
        (SMALL + entry("Race"), 10, "already on line 7"),
        (SMALL + entry("ethnicity"), 10, "both 'ethnicity' and 'race' on line 7"),
        (SMALL + entry("caste", "labels: [Ethnic-Group]"), 10, "both 'caste' and 'race'"),
        (SMALL + entry("marital_staus"), 10, "Did you mean marital status?"),
        (SMALL + "    labels: a, b\n", 10, "must be a list"),
        (SMALL + "    labels:\n      - a\n      - '*'\n", 12, "no letters or digits"),
        (SMALL + "    note: [a]\n", 10, "must be text"),
        (SMALL + "    checked: maybe\n", 10, "true or false"),
        (SMALL + "  [a]: b\n", 10, "not a name"),
        (SMALL + "    note: !!python/name:os.getcwd\n", 10, "no YAML tags"),
        (SMALL + "    <<: race\n", 10, "must name a mapping"),
        (SMALL + "  age:\n", 10, "'age' has no tier"),
        (SMALL + "    labels: [a, '']\n", 10, "'labels' has an empty value"),
        (SMALL + "    Lables:\n", 10, "Did you mean labels?"),
        (SMALL + "  age: &again {<<: *again}\n", 10, "nested over 10 deep"),
    ],
)
def test_a_broken_pack_gets_one_error_with_its_line(
    tmp_path: Path, text: str | bytes, line: int, said: str
) -> None:
    with pytest.raises(HeadwaterError, match=rf"ours\.yaml, line {line}: .*{re.escape(said)}"):
        saved_pack(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SMALL + "#" * 100_000, "limit of 100 kB"),
        ("name: " + "[" * 90_000, "nested over 10 deep"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "over 20,000 values",
        ),
    ],
    ids=["large", "deep", "aliases"],
)
def test_a_pack_over_a_limit_is_refused(tmp_path: Path, text: str, said: str) -> None:
    with pytest.raises(HeadwaterError, match=said):
        saved_pack(tmp_path, text)
