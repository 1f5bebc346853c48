"""Stand-ins for GitHub: its API for comments, on loopback, and a runner for a workflow's steps."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml

ROOT = Path(__file__).parents[1]
BOT = "github-actions[bot]"
# Token -> who it is, and whether it may write.
TOKENS = {"workflow": (BOT, True), "fork": (BOT, False), "personal": ("ann", True)}
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, comments = urlsplit(self.path), self.server.comments
        login, may_write = TOKENS[self.headers["Authorization"].removeprefix("Bearer ")]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        route = (self.command, *url.path.removeprefix("/repos/acme/shop/issues").strip("/").split("/"))
        match route:
            case ("GET", "user"):
                return (403, {}) if login == BOT else (200, {"login": login})
            case ("GET", "7", "comments"):
                query = {"per_page": 30, "page": 1} | {k: int(v) for k, v in parse_qsl(url.query)}
                size = min(query["per_page"], 100)
                return 200, comments[(query["page"] - 1) * size :][:size]
            case ("POST" | "PATCH", *_) if not may_write:
                return 403, {}
            case ("POST", "7", "comments"):
                return 201, self.server.add(login, body["body"])
            case ("PATCH", "comments", number):
                comments[int(number) - 1]["body"] = body["body"]
                return 200, comments[int(number) - 1]
        return 404, {}

    def do_GET(self):
        status, document = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_details):
        pass


class GitHub(HTTPServer):
    """Holds the comments of pull request 7 of acme/shop."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.comments = f"http://127.0.0.1:{self.server_port}", []

    def add(self, login, body):
        self.comments.append({"id": len(self.comments) + 1, "user": {"login": login}, "body": body})
        return self.comments[-1]

    def job_environment(self, folder, commit):
        """What a runner tells each step of a pull request's job."""
        event = {"pull_request": {"number": 7, "head": {"sha": commit}}}
        (folder / "event.json").write_text(json.dumps(event))
        files = {"EVENT_PATH": "event.json", "OUTPUT": "output", "STEP_SUMMARY": "summary"}
        return {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": "acme/shop"} | {
            f"GITHUB_{name}": str(folder / file) for name, file in files.items()
        }


@contextmanager
def github():
    with GitHub() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def action():
    return yaml.safe_load((ROOT / "action.yml").read_text())


def evaluated(values, context):
    """Fills in the expressions in a step's `with` or `env`. One that the context lacks is an error."""
    return {k: _EXPRESSION.sub(lambda found: context[found[1]], str(v)) for k, v in (values or {}).items()}


def step_environment(step, given, context):
    """The variables of one of the action's steps, for the inputs that a workflow gives it."""
    declared = action()["inputs"]
    assert {name for name in declared if declared[name].get("required")} <= given.keys() <= declared.keys()
    inputs = evaluated({name: declared[name].get("default", "") for name in declared} | given, context)
    return evaluated(step.get("env"), {f"inputs.{name}": value for name, value in inputs.items()})


def run_step(step, workspace, environment):
    assert "${{" not in step["run"], "An expression in shell text lets its value run as code."
    options = ["--noprofile", "--norc", "-eo", "pipefail"] if step.get("shell") == "bash" else ["-e"]
    command = ["bash", *options, "-c", step["run"]]
    return subprocess.run(
        command, cwd=workspace, env=environment, capture_output=True, text=True, timeout=600
    )


def run_action(given, context, workspace, environment):
    """Runs the action's steps up to the first that fails. Returns the last one run, and the outputs."""
    outputs = {}
    for step in action()["runs"]["steps"]:
        variables = environment | {"GITHUB_ACTION_PATH": str(ROOT)} | step_environment(step, given, context)
        written = Path(environment["GITHUB_OUTPUT"])
        written.write_text("")
        done = run_step(step, workspace, variables)
        for name, value in (line.split("=", 1) for line in written.read_text().splitlines()):
            outputs[f"steps.{step['id']}.outputs.{name}"] = value
        if done.returncode:
            break
    assert outputs, done.stdout + done.stderr
    return done, evaluated({name: output["value"] for name, output in action()["outputs"].items()}, outputs)
