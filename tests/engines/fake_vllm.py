"""In place of the program `vllm`. It notes how it was started, has a worker, and passes requests on to $STAND_IN."""

import http.client
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, reply = 200 if self.path == "/health" else 401, b"{}"
        if self.headers["Authorization"] == f"Bearer {os.environ['VLLM_API_KEY']}":
            connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["STAND_IN"]))
            connection.request(self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            response = connection.getresponse()
            status, reply = response.status, response.read()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST


if __name__ == "__main__":
    flags = dict(zip(sys.argv, sys.argv[1:], strict=False))
    if "--fail" in flags:
        print("WARNING This can cause errors like `OSError: Too many open files`", flush=True)
        sys.exit("(Worker) ValueError: No available memory\nRuntimeError: Engine core initialization failed")
    worker = subprocess.Popen(["sleep", "600"])
    started = {"flags": flags, "variables": list(os.environ), "pids": [os.getpid(), worker.pid]}
    Path(os.environ["STARTED"]).write_text(json.dumps(started))
    ThreadingHTTPServer((flags["--host"], int(flags["--port"])), Handler).serve_forever()
