"""What stands behind a finding: its evidence label, the money at risk, and the commit that caused it."""

from analysis.evidence.money import AtRisk
from analysis.evidence.origins import Origin
from analysis.evidence.people import MatchRule
from analysis.wording import amount
from blocks import kit
from blocks.kit import Json, Part


def money(at_risk: AtRisk | None) -> list[Json]:
    if at_risk is None or not at_risk.amount:
        return []
    whole = at_risk.baseline
    part, whole_amount = (amount(number, whole.currency) for number in (at_risk.amount, whole.amount))
    said = f"about {part} of {whole_amount} {whole.period} ({whole.source})"
    return [kit.paragraph(kit.bold("At risk: "), said)]


def label(tier: str, sentence: str, *more: Part) -> Json:
    return kit.line(kit.bold(f"Evidence: {tier}"), " · ", *kit.worded(sentence), *more)


def commit_line(origin: Origin) -> Json:
    """Names the commit's author, and mentions them only where the match is more than a likeness of names."""
    commit, member = origin.commit, origin.slack_member
    if commit is None:
        why = origin.why and f" · no commit found: {origin.why}"
        return kit.line(kit.bold("File: "), kit.code(origin.file), why)
    author: list[Part] = [kit.text(commit.author, 80)]
    if member and member.rule is not MatchRule.INITIAL:
        author = [kit.user(member.id), f" (matched by {member.rule})"]
    elif member:
        author.append(f" (perhaps {member.name} in Slack, by {member.rule})")
    state = "documented" if origin.documented else "undocumented"
    subject = kit.text(f" “{kit.clip(commit.subject, 100)}” by ")
    return kit.line(kit.bold("Commit: "), kit.code(commit.sha[:7]), subject, *author, f" · {state}")


def commit_details(origin: Origin) -> list[Json]:
    if origin.commit is None:
        return [commit_line(origin)]
    user = origin.datahub_user
    known = f"{user.name}, matched by {user.rule}" if user else "no match"
    facts = [
        kit.line(kit.code(origin.file), ", ", kit.moment(origin.commit.at)),
        kit.line(f"{'Documented' if origin.documented else 'Undocumented'}: {origin.why}"),
        kit.line(f"DataHub user: {known}"),
    ]
    return [commit_line(origin), kit.bullets(facts)]
