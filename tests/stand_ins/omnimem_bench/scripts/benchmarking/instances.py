import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import mcpclient


class Server:
    def __init__(self, port):
        self.port, self.process = port, None
        self.folder = Path(os.environ["OMNIMEM_BENCH_TMP"])  # the real one has a default, which a test mustn't delete

    def restart(self):
        """It doesn't ask who answers on the port, and hands on every variable but one."""
        self.stop()
        for path in sorted(self.folder.rglob("*"), reverse=True):
            path.rmdir() if path.is_dir() else path.unlink()
        (self.folder / "cli-sandbox").mkdir(parents=True)
        (feeds := self.folder / "feeds.yml").write_text("feeds: []\n")
        env = {name: value for name, value in os.environ.items() if name != "ANTHROPIC_API_KEY"}
        env |= {"OMNIMEM_DB": str(self.folder / "omnimem.db"), "MCP_HOST": "127.0.0.1", "MCP_PORT": str(self.port)}
        env |= {"RSS_SCHEDULE_HOURS": "0", "FEEDS_CONFIG_PATH": str(feeds)}
        with (self.folder / "server.log").open("w") as log:
            self.process = subprocess.Popen([os.environ["OMNIMEM_V7_BIN"], "serve"], env=env, stdout=log, stderr=log)
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(ConnectionRefusedError):
                if mcpclient.request(self.port, "GET /healthz")[0] == 200:
                    return mcpclient.Client(self.port)
            time.sleep(0.02)
        raise RuntimeError("the server did not become healthy")

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(15)
