"""Where DataHub's address and token come from."""

import json

import pytest
from datahub.cli.cli_utils import fixup_gms_url

from analysis.errors import HeadwaterError
from connectors.datahub.login import find_login
from headwater.clients import build_datahub
from headwater.configuration import load
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve

SAVED, OTHER = "http://localhost:8080", "http://localhost:8081"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DATAHUB_SKIP_CONFIG")
    (file := tmp_path / ".datahubenv").write_text(f"gms:\n  server: {SAVED}/\n  token: hunter2\n")
    return file


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (("", "", ""), (SAVED, "hunter2")),
        (("", "mine", ""), (SAVED, "mine")),
        ((OTHER, "mine", SAVED), (OTHER, "mine")),
        ((OTHER, "", ""), (OTHER, "")),
        ((SAVED, "", ""), (SAVED, "")),
        (("", "", SAVED), (SAVED, "hunter2")),
        (("", "", OTHER), (OTHER, "")),
        (("", "", f"{SAVED}/tenant"), (f"{SAVED}/tenant", "")),
    ],
)
def test_the_environment_comes_first_and_the_files_token_goes_only_to_its_server(file, given, found):
    login = find_login(*given)
    assert (login.url, login.token) == found and "hunter2" not in repr(login)


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"gms: {token: hunter2",
        b"gms:\n  token: hunter2",
        b"- hunter2",
        b"\xff\xfehunter2\x00\xd8",
        b"gms: {server: 'http://me:hunter2@localhost'}",
        b"gms: {server: 'http://localhost', token: [hunter2]}",
    ],
)
def test_a_malformed_file_is_named_but_not_quoted_and_troubles_nobody_who_set_an_address(file, text):
    file.write_bytes(text)
    with pytest.raises(HeadwaterError, match=r"~/\.datahubenv") as error:
        find_login("", "", "")
    assert "hunter2" not in str(error.value)
    assert find_login(OTHER, "", "").url == find_login("", "", OTHER).url == OTHER


def test_the_tests_skip_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".datahubenv").write_text(f"gms:\n  server: {SAVED}\n")
    with pytest.raises(HeadwaterError, match="DATAHUB_GMS_URL is not set"):
        find_login("", "", "")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("rest", ["", "/", ":8080", "/gms", "/gms/", "/api/gms", "/other"])
def test_a_cloud_address_is_completed_as_the_sdk_does(scheme, rest):
    url = f"{scheme}://acme.acryl.io{rest}"
    assert find_login(url, "", "").url == fixup_gms_url(url)


@pytest.mark.parametrize("url", ["http://acryl.io.example.com:8080", "http://localhost:8080/acryl.io"])
def test_an_address_that_only_mentions_the_cloud_stays(url):
    assert find_login(url, "", "").url == url


def test_the_client_signs_in_with_the_file_and_blames_it_for_an_expired_token(file):
    hub = LocalDataHub()
    with serve(hub.app) as url:
        file.write_text(json.dumps({"gms": {"server": url, "token": hub.token}}))
        datahub = build_datahub(load(None))
        datahub.check()
        hub.revoke_token(hub.token)
        with pytest.raises(HeadwaterError, match=r"gms\.token in ~/\.datahubenv has expired"):
            datahub.check()
