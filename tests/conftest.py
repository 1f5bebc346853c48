import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
# A developer's own tokens, database or proxy must never reach a test.
for name in list(os.environ):
    if name.startswith(("SLACK_", "DATAHUB_GMS_", "HEADWATER_", "OPENAI_")) or name in (
        "DATABASE_URL",
        "PORT",
    ):
        del os.environ[name]
os.environ["DATAHUB_SKIP_CONFIG"] = "true"  # Nor must the token in their ~/.datahubenv.
os.environ["NO_PROXY"] = "127.0.0.1,localhost"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The reference data beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report
