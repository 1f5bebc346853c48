"""The file, commit and author behind a change."""

from analysis.evidence.origins import Origin
from analysis.evidence.people import MatchRule
from blocks import kit
from blocks.kit import Json, Part


def line(origin: Origin) -> Json:
    """Names the commit's author, and mentions them only where the match is more than a likeness of names."""
    commit, member = origin.commit, origin.slack_member
    if commit is None:
        return kit.line(
            kit.bold("File: "), kit.code(origin.file), origin.why and f" · no commit found: {origin.why}"
        )
    author: list[Part] = [kit.text(commit.author, 80)]
    if member and member.rule is not MatchRule.INITIAL:
        author = [kit.user(member.id), f" (matched by {member.rule})"]
    elif member:
        author.append(f" (perhaps {member.name} in Slack, by {member.rule})")
    state = "documented" if origin.documented else "undocumented"
    subject = kit.text(f" “{kit.clip(commit.subject, 100)}” by ")
    return kit.line(kit.bold("Commit: "), kit.code(commit.sha[:7]), subject, *author, f" · {state}")


def particulars(origin: Origin) -> list[Json]:
    if origin.commit is None:
        return [line(origin)]
    user = origin.datahub_user
    known = f"{user.name}, matched by {user.rule}" if user else "no match"
    facts = [
        kit.line(kit.code(origin.file), ", ", kit.moment(origin.commit.at)),
        kit.line(f"{'Documented' if origin.documented else 'Undocumented'}: {origin.why}"),
        kit.line(f"DataHub user: {known}"),
    ]
    return [line(origin), kit.bullets(facts)]
