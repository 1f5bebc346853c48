import requests

from sandbox.slack import guards


def test_every_route_refuses_an_oversized_body(start, monkeypatch):
    monkeypatch.setattr(guards, "MAX_UPLOAD_BYTES", 2 * guards.MAX_BODY_BYTES)
    url, large = start().url, b"x" * (guards.MAX_BODY_BYTES + 1)

    def status(path, body):
        return requests.post(url + path, body, timeout=10).status_code

    assert {status(path, large) for path in ("/api/chat.postMessage", "/respond/key", "/page/act")} == {413}
    assert (status("/upload/F0NONE", large), status("/upload/F0NONE", large * 2)) == (404, 413)
    assert status("/page/act", iter([b"{}"])) == 411
