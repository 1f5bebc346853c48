"""Keeps one comment on a GitHub pull request up to date."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import requests

from analysis.errors import HeadwaterError

TIMEOUT_SECONDS = 30

_PAGE = 100


class GitHubError(HeadwaterError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class PullRequestComments:
    def __init__(self, api_url: str, repository: str, number: int, token: str, app_login: str) -> None:
        """`app_login` is whom the token comments as if it is an app's, since GitHub tells only a user's."""
        self._api, self._app_login = api_url.rstrip("/"), app_login
        self._issues = f"/repos/{repository}/issues"
        self._comments = f"{self._issues}/{number}/comments"
        self._headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}

    def put(self, marker: str, text: str) -> None:
        """Rewrites our comment that opens with the marker, or posts it. Raises GitHubError."""
        login, body = self._login(), {"body": f"{marker}\n{text}"}
        for comment in self._listed():
            author = (comment.get("user") or {}).get("login")
            if author == login and (comment.get("body") or "").startswith(marker):
                self._call("PATCH", f"{self._issues}/comments/{comment['id']}", json=body)
                return
        self._call("POST", self._comments, json=body)

    def _login(self) -> str:
        try:
            return str(self._call("GET", "/user")["login"])
        except GitHubError as error:
            if error.status in (403, 404):
                return self._app_login
            raise

    def _listed(self) -> Iterator[dict[str, Any]]:
        for page in count(1):
            comments = self._call("GET", self._comments, params={"per_page": _PAGE, "page": page})
            yield from comments
            if len(comments) < _PAGE:
                return

    def _call(self, method: str, path: str, **given: Any) -> Any:
        try:
            url = self._api + path
            response = requests.request(method, url, headers=self._headers, timeout=TIMEOUT_SECONDS, **given)
            if not response.ok:
                raise GitHubError(f"GitHub answered {response.status_code}.", response.status_code)
            return response.json()
        except requests.RequestException as error:
            # Its message can quote a header, and so the token.
            raise GitHubError(f"GitHub gave no usable answer ({type(error).__name__}).") from None
