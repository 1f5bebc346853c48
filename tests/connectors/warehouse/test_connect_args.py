"""Options for the driver, whose secrets stay out of the settings file."""

import pickle

import pytest

from analysis.errors import HeadwaterError
from headwater import proxy_sources
from headwater.configuration import load
from headwater.engines import warehouse_arguments
from headwater.metrics import Sources
from tests.connectors.warehouse.databases import execute

METRIC = '[[metrics]]\nname = "Sales"\nasset = "sales"\nsql = "select max(day), count(*) from sales"\n'


def configured(folder, arguments, url="snowflake://me@account/shop", source=METRIC):
    (folder / "headwater.toml").write_text(f'{source}url = "{url}"\nconnect_args = {{ {arguments} }}')
    return load(folder / "headwater.toml")


@pytest.fixture
def account(mariadb):
    execute(mariadb, "CREATE OR REPLACE USER ann@localhost IDENTIFIED BY 'first'")
    execute(mariadb, "GRANT SELECT ON shop.* TO ann@localhost")
    return mariadb.url.set(username="ann")


def test_a_metric_signs_in_with_a_secret_from_a_file_that_may_change(mariadb, account, tmp_path):
    configuration = configured(tmp_path, 'password = { file = "secret" }, connect_timeout = 9', account)
    metric = Sources(configuration, None, None).metric(configuration.settings.metrics[0])
    with pytest.raises(HeadwaterError, match=r"file that connect_args\.password names does not exist"):
        metric.read()
    for password in ("first", "second"):
        execute(mariadb, f"ALTER USER ann@localhost IDENTIFIED BY '{password}'")
        (tmp_path / "secret").write_text(f"{password}\n")
        assert metric.read()[0].readings[0].value == 5


def test_a_proxy_study_signs_in_with_a_secret_from_the_environment(account, tmp_path, monkeypatch):
    source = '[[proxies]]\nmodel = "m"\nprotected = ["sex"]\nsql = "select * from sales"\n'
    [declared] = configured(tmp_path, 'password = { env = "ANNS" }', account, source).settings.proxies
    declared = pickle.loads(pickle.dumps(declared))
    with pytest.raises(HeadwaterError, match=r"variable that connect_args\.password names is not set"):
        proxy_sources._study(declared, tmp_path, "1", [], [])
    monkeypatch.setenv("ANNS", "first")
    with pytest.raises(HeadwaterError, match="no column named 'sex'"):
        proxy_sources._study(declared, tmp_path, "1", [], [])


def test_a_key_may_be_text_or_binary_and_options_keep_their_types(tmp_path):
    (tmp_path / "key.der").write_bytes(b"\x30\x82\x04\xbd\n")
    (tmp_path / "key.pem").write_text("one\ntwo\n")
    written = (
        'private_key = { file = "key.der" }, tls = { key = { file = "key.pem" }, verify = true }, '
        'private_key_file = "/run/key.p8", retries = 2'
    )
    assert warehouse_arguments(configured(tmp_path, written).settings.metrics[0], tmp_path) == {
        "private_key": b"\x30\x82\x04\xbd\n",
        "tls": {"key": "one\ntwo", "verify": True},
        "private_key_file": "/run/key.p8",
        "retries": 2,
    }


@pytest.mark.parametrize(
    "written",
    [
        'private_key_file_pwd = "s3cret"',
        'private_key = "s3cret"',
        'ssl = { password = "s3cret" }',
        'password = { value = "s3cret" }',
    ],
)
def test_a_secret_in_the_settings_file_is_refused(tmp_path, written):
    with pytest.raises(HeadwaterError, match=r"connect_args must not hold a secret; write \w+ = ") as caught:
        configured(tmp_path, written)
    assert "s3cret" not in str(caught.value)
