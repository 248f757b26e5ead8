"""A stand-in for a git host: git's own HTTP backend on loopback, behind a login."""

import base64
import os
import subprocess
from http.server import BaseHTTPRequestHandler

from stand_ins.loopback import Serving

# Whatever this machine has configured, git has no identity, no helper and no proxy.
PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "127.0.0.1"}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-C", folder, *arguments]
    return subprocess.run(command, env=os.environ | PLAIN_GIT, capture_output=True, text=True, check=True).stdout


class Bare:
    """A bare repository, and what its results branch holds."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        git(path, "init", "--bare", "--template=")

    @property
    def refs(self):
        return git(self.path, "for-each-ref", "--format=%(refname)").split()

    @property
    def files(self):
        return git(self.path, "ls-tree", "-r", "--name-only", "results").splitlines()

    @property
    def runs(self):
        return [file.removesuffix("/manifest.json") for file in self.files if file.endswith("/manifest.json")]

    def read(self, path):
        return git(self.path, "show", f"results:{path}")

    def log(self, shape="%s"):
        """Oldest first."""
        return git(self.path, "log", "--reverse", f"--format={shape}", "results").splitlines()


class Forge(Serving):
    """Serves `team/omh.git`. `tokens` may use it, and `offered` lists every token that was tried."""

    def __init__(self, folder, *tokens):
        super().__init__(_Handler)
        self.folder, self.tokens, self.offered = folder, set(tokens), []
        self.repository = Bare(folder / "team" / "omh.git")
        self.remote = f"{self.url}/team/omh.git"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if token := login.partition(":")[2]:
            self.server.offered.append(token)
        if token in self.server.tokens:
            self.send_response(200)
            self.flush_headers()
            self.wfile.write(self._backend(body))  # the rest of the headers, then the body
        else:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="forge"')
            self.end_headers()

    do_POST = do_GET

    def _backend(self, body):
        path, _, query = self.path.partition("?")
        env = PLAIN_GIT | {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        return subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout

    def log_message(self, *_):
        pass
