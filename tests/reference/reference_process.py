"""Runs the reference server as a user would: a real process, reached over a real socket."""

import http.client
import itertools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("omh-reference"))
MODEL_CACHE = os.environ.get("HF_HUB_CACHE") or str(Path(__file__).parents[2] / "data/hf")
DOWNLOAD_VARIABLES = ("HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
TOKEN = "test-token"


class ToolError(Exception):
    pass


def days_ago(days):
    return str(time.time() - days * 86400)


class Reference:
    """One data folder, with its subcommands and, once started, its server."""

    def __init__(self, folder, *options, **settings):
        self.folder, self.options = folder, options
        self.ids = itertools.count(1)
        self.env = {
            **{name: os.environ[name] for name in DOWNLOAD_VARIABLES if name in os.environ},
            "HOME": str(folder),
            "OMNIMEM_DB": str(folder / "omnimem.db"),
            "HF_HUB_CACHE": MODEL_CACHE,
            "MCP_PORT": "0",
            "MCP_AUTH_TOKEN": TOKEN,
            "HUMAN_APPROVAL": "agent",
            "AUTO_MAINTENANCE_INTERVAL": "1",
            **settings,
        }

    def run(self, *arguments, stdin="", **settings):
        command = [COMMAND, *self.options, *map(str, arguments)]
        env = self.env | settings
        return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=120)

    def lines(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    def backup_file(self, data):
        path = self.folder / "backups" / f"load-{next(self.ids)}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"data": data}))
        return path

    def hook(self, command, project, *options):
        payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": f"/work/{project}"}
        done = self.run(*options, "hook", stdin=json.dumps(payload))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def __enter__(self):
        command = [COMMAND, *self.options, "serve"]
        self.process = subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        try:
            self.log = ""
            while not (listening := re.search(r"listening on \S+ port (\d+)", self.log)):
                line = self.process.stderr.readline()
                assert line, self.log
                self.log += line
            self.port, self.session = int(listening[1]), None
            client = {"name": "tests", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            self.session = self.post("initialize", hello)[0].headers["mcp-session-id"]
            assert self.post("notifications/initialized")[0].status == 202
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def request(self, verb, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(verb, path, body, headers or {})
            response = connection.getresponse()
            return response, response.read().decode()
        finally:
            connection.close()

    def post(self, method, params=None, headers=None):
        message = {"jsonrpc": "2.0", "method": method, "params": params or {}}
        if not method.startswith("notifications/"):
            message["id"] = next(self.ids)
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Authorization": f"Bearer {TOKEN}",
            "mcp-session-id": self.session,
            **(headers or {}),
        }
        return self.request("POST", "/mcp", json.dumps(message), {k: v for k, v in headers.items() if v})

    def rpc(self, method, params=None):
        _, body = self.post(method, params)
        return json.loads([line for line in body.split("\n") if line.startswith("data:")][-1][5:])

    def call(self, tool, /, **arguments):
        result = self.rpc("tools/call", {"name": tool, "arguments": arguments})["result"]
        if result["isError"]:
            raise ToolError(result["content"][0]["text"])
        return json.loads(result["content"][0]["text"])

    def remember(self, content, project, **arguments):
        return self.call("remember", content=content, project=project, force=True, **arguments)["key"]

    def recall(self, query, project, **arguments):
        return self.call("recall", query=query, project_filter=project, **arguments)

    def found(self, query, project):
        return [hit["key"] for hit in self.recall(query, project) if "result_type" not in hit]

    def restore(self, data):
        return self.call("restore_from_file", filename=self.backup_file(data).name, dry_run=False)

    def dump(self):
        return Path(self.call("dump_to_file", filename=f"dump-{next(self.ids)}.json")["path"]).read_text()

    def supersede(self, old, new, **arguments):
        pair = {"key_a": old, "key_b": new, "winner": new}
        return self.call("check_contradictions", mode="resolve", outcome="supersedes", **pair, **arguments)
