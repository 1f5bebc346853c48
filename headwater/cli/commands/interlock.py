"""`headwater interlock`. Even an error is a refusal, so that no unit arms by accident."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from analysis.gate import GateVerdict
from headwater.cli.commands.output import show
from headwater.clients import build_datahub
from headwater.configuration import load
from headwater.engines import open_database
from headwater.interlock import Interlock, cannot_tell
from ledger.mirror import Mirror


def run(deployment: str, config: Path | None, as_json: bool) -> int:
    try:
        configuration = load(config)
        with open_database(configuration) as database:
            mirror = Mirror(database, configuration.serving)
            answer = Interlock(database, mirror, partial(build_datahub, configuration)).ask(deployment)
    except Exception as error:
        answer = cannot_tell(error)
    show(as_json, asdict(answer), str(answer))
    return (GateVerdict.CLEAR if answer.allowed else GateVerdict.BLOCKED).value
