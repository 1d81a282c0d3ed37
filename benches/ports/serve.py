"""Serves a folder on loopback, and runs a build script against it."""

import functools
import http.server
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

TARGET = "x86_64-unknown-linux-gnu"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    # With the default, some of the connections that come at once would wait for a second.
    request_queue_size = 64


def serve(folder):
    """The URL of a server that lasts as long as this program."""
    server = Server(("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


class ScriptRun:
    """One run of a build script in `crate`, with empty caches. Its files last as long as it does."""

    def __init__(self, program, crate, **variables):
        self.home = tempfile.TemporaryDirectory()
        self.out_dir, self.cache = Path(self.home.name, "out"), Path(self.home.name, "cache")
        self.out_dir.mkdir()
        of_cargo = {"OUT_DIR": self.out_dir, "CARGO_MANIFEST_DIR": crate, "TARGET": TARGET, "HOST": TARGET, "OPT_LEVEL": "3"}
        of_ours = {"CUDA_BUILD_CACHE": self.cache, "no_proxy": "127.0.0.1"}
        environment = os.environ | {name: str(value) for name, value in (of_cargo | of_ours | variables).items()}

        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            script = subprocess.Popen([program], cwd=crate, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(script.pid, 0)
            self.seconds, self.peak_megabytes = time.perf_counter() - start, usage.ru_maxrss / 1000
            log.seek(0)
            lines = [line for line in log if not line.startswith("cargo::rerun")]
        if status != 0 or any(line.startswith("cargo::error") for line in lines):
            sys.exit("".join(lines))
