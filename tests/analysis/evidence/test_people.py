"""Matching git authors to people, all of them made up."""

import pytest

from analysis.evidence.people import Match, MatchRule, Person, match

JANE = Person("U1", "Jane Chen", "jane@example.com")
JOHN = Person("U2", "John Chen", "john@example.com", ("j.chen",))
ZOE = Person("U3", "Zoë Sørensen-Müller")
ELSEWHERE = "home@example.org"


def test_an_alias_beats_an_email_which_beats_a_name():
    aliases = {"JANE@example.com": ["urn:li:corpuser:john", "U2"]}
    people = [JANE, JOHN]
    assert match("x", "jane@Example.com", people, aliases) == Match("U2", "John Chen", MatchRule.ALIAS)
    assert match("John Chen", "Jane@example.com", people, {}) == Match("U1", "Jane Chen", MatchRule.EMAIL)
    assert match("John Chen", ELSEWHERE, people, {}) == Match("U2", "John Chen", MatchRule.INITIAL)


def test_an_alias_for_another_directory_leaves_the_other_rules_to_try():
    assert match("jc", JANE.email, [JANE], {"JC": ["urn:li:corpuser:jane"]}).rule is MatchRule.EMAIL


@pytest.mark.parametrize("name", ["J. Chen", "CHEN, Jane", "j.chen", "jchen", "Dr Jane Q. Chen (data)"])
def test_initial_and_surname_match_however_they_are_written(name):
    assert match(name, ELSEWHERE, [JANE, ZOE], {}) == Match("U1", "Jane Chen", MatchRule.INITIAL)


def test_accents_and_other_names_are_no_obstacle():
    assert match("Zoe Sorensen-Muller", "", [JANE, ZOE], {}).id == "U3"
    assert match("Jane Chen", "", [Person("U4", "JC", other_names=("jchen",))], {}).id == "U4"


@pytest.mark.parametrize("name", ["Julia Chen", "Jan Chen", "Jane Cheng", "J. Che", "Jane", "Chen", ""])
def test_another_first_name_or_part_of_a_name_is_no_match(name):
    assert match(name, "", [JANE, ZOE], {}) is None


def test_a_first_name_known_from_anywhere_rules_out_another():
    assert match("Jane Chen", ELSEWHERE, [JOHN], {}) is None
    assert match("jchen", "julia.chen@example.org", [JANE], {}) is None
    assert match("Jane Chen", ELSEWHERE, [Person("U4", "jchen", "john.chen@example.com")], {}) is None


def test_a_first_name_is_not_read_as_a_handle():
    assert match("mark", "", [Person("U4", "Mia Ark")], {}) is None
    assert match("sandy", "", [Person("U4", "Sam Andy"), Person("U5", "Sandy Example")], {}) is None


def test_several_candidates_are_no_match():
    assert match("J. Chen", ELSEWHERE, [JANE, JOHN], {}) is None
    assert match("Jane Chen", JANE.email, [JANE, Person("U4", "Data Team", JANE.email)], {}) is None
    assert match("jc", JANE.email, [JANE, JOHN], {"jc": ["U1", "U2"]}) is None


@pytest.mark.parametrize("name", ["dependabot[bot]", "Release Bot", "github-actions", "svc_dbt"])
def test_a_bot_never_matches_even_with_a_persons_address(name):
    assert match(name, JANE.email, [JANE, Person("B1", name)], {}) is None
    assert match(name, JANE.email, [JANE], {name: ["U1"]}) is None


def test_a_surname_is_not_mistaken_for_a_bot():
    people = [Person("U4", "Ada Talbot"), Person("U5", "Ben Jenkins")]
    assert [match(name, "", people, {}).id for name in ("A. Talbot", "B. Jenkins")] == ["U4", "U5"]
