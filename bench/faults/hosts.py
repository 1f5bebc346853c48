"""Drills in which the processes' host is at fault: its environment variables, or its clock."""

from bench.faults.installation import Installation

_HOUR, _YEAR = 3600, 365 * 24 * 3600
_DIGEST = "Daily digest"


def oauth_variables(site: Installation) -> None:
    """Sets two variables that Slack's library takes as a wish for OAuth. Both transports must still work."""
    site.deployment.environment |= {"SLACK_CLIENT_ID": "1111.2222", "SLACK_CLIENT_SECRET": "made-up-secret"}
    site.start()
    for web in site.deployment.up("web"):
        site.slack.request_url = web.request_url
        site.approve(site.change())


def no_database_url(site: Installation) -> None:
    """Unsets DATABASE_URL. Each role must refuse to start, as a SQLite file would lose decisions."""
    site.start()
    for role in ("web", "worker"):
        result = site.deployment.run("run", "--role", role, without="DATABASE_URL", seconds=20)
        site.require(result.exit_code, f"--role {role} did not refuse to start")
        site.require("DATABASE_URL" in result.stderr, f"--role {role} did not name DATABASE_URL")
    site.require(not list(site.folder.glob("*.db")), "a SQLite file was made")


def clock_a_year_ahead(site: Installation) -> None:
    """Keeps the clock ahead until a digest and a card are posted. Digests must go on once it is right."""
    table = site.start()
    site.deployment.seconds_ahead.value = _YEAR
    changed = site.change()
    site.card(changed)
    site.hear(_DIGEST)
    site.deployment.seconds_ahead.value = 0
    site.hear(_DIGEST, times=2)
    for decided in (table, changed):
        site.approve_anywhere(decided)


def clock_set_back(site: Installation) -> None:
    """Puts right a clock that was an hour ahead, as the working worker dies with leases from the future."""
    site.deployment.seconds_ahead.value = _HOUR
    table = site.start()
    site.kill_working_worker()
    site.deployment.seconds_ahead.value = 0
    site.card(site.change())
    site.approve_anywhere(table)
