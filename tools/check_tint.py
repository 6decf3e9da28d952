"""Compiles every *.wgsl file in a directory with Tint, the WGSL compiler of Chromium.

    python tools/check_tint.py DIRECTORY [--chromium PATH]

Tint enforces rules that naga does not, such as uniform control flow at barriers. Headless Chromium runs it through
`navigator.gpu` on the SwiftShader adapter, so no GPU is required. Only shader modules are created, not pipelines.

SwiftShader lacks the feature shader-f16, so `enable f16;` is an error. With --f16-as-f32 such shaders are compiled with
f16 as an alias of f32, which checks everything but their use of that type, and they are counted separately.

The exit status is 1 if any shader has an error, or if the check cannot run.
"""

import argparse
import contextlib
import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

CHROMIUM_FLAGS = [
    "--headless",
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
OPTIONAL_FEATURES = ["subgroups", "shader-f16", "texture-formats-tier2"]
F16_DIRECTIVE = re.compile(r"\benable f16;")
# Compiles the sources of /input, and posts either {features, messages} or {failure} to /result.
PAGE = """<!doctype html>
<script type="module">
async function compileSources({ sources, optionalFeatures }) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error("no WebGPU adapter is available");
  const features = optionalFeatures.filter((name) => adapter.features.has(name));
  const device = await adapter.requestDevice({ requiredFeatures: features });
  const compileSource = async (code) => {
    device.pushErrorScope("validation");
    const module = device.createShaderModule({ code });
    const [error, info] = await Promise.all([device.popErrorScope(), module.getCompilationInfo()]);
    const messages = info.messages.map(({ type, lineNum, message }) => ({ type, lineNum, message }));
    if (error && !messages.some(({ type }) => type === "error")) {
      messages.push({ type: "error", lineNum: 0, message: error.message });
    }
    return messages;
  };
  const messages = await Promise.all(sources.map(compileSource));
  // A lost device reports no errors, so a result is valid only if the device still rejects an invalid source.
  if ((await compileSource("invalid")).length === 0) throw new Error("the WebGPU device was lost");
  return { features, messages };
}
const input = await (await fetch("/input")).json();
const result = await compileSources(input).catch((error) => ({ failure: String(error) }));
await fetch("/result", { method: "POST", body: JSON.stringify(result) });
</script>
"""


def enable_subgroups(source: str) -> str:
    """Adds the directive that Tint requires for subgroup built-ins and naga rejects. Line numbers are preserved."""
    code = re.sub(r"//.*", "", source)
    uses_subgroups = re.search(r"\bsubgroup[A-Z]\w*\s*\(|@builtin\(\s*(num_)?subgroup", code)
    has_directive = re.search(r"\benable\b[^;]*\bsubgroups\b", code)
    return f"enable subgroups; {source}" if uses_subgroups and not has_directive else source


def replace_f16(source: str) -> str:
    """Replaces the directive `enable f16;` with an alias of f32. Line numbers are preserved."""
    source, directive_count = F16_DIRECTIVE.subn("", source)
    return f"{source}\nalias f16 = f32;" if directive_count else source


def create_server(sources: list[str], results: queue.Queue[dict[str, Any]]) -> ThreadingHTTPServer:
    """Creates a loopback server for `PAGE` and `sources`, which puts the page's result into `results`."""
    responses = {
        "/": ("text/html", PAGE),
        "/input": ("application/json", json.dumps({"sources": sources, "optionalFeatures": OPTIONAL_FEATURES})),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path not in responses:
                self.send_error(404)
                return
            content_type, body = responses[self.path]
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self) -> None:
            result = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()
            results.put(result)

        def log_message(self, format: str, *args: Any) -> None:
            """Disables the request log."""

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def compile_sources(sources: list[str], chromium: str, timeout: float) -> dict[str, Any]:
    """Returns the page's result for `sources`, which has the key `failure` if the check could not run."""
    results: queue.Queue[dict[str, Any]] = queue.Queue()
    with (
        create_server(sources, results) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile_directory,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [chromium, *CHROMIUM_FLAGS, f"--user-data-dir={profile_directory}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            command.append("--no-sandbox")
        command.append(f"http://127.0.0.1:{server.server_port}/")
        browser = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + timeout
            while browser.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(queue.Empty):
                    return results.get(timeout=0.1)
            status = browser.poll()
            reason = f"timed out after {timeout:g} s" if status is None else f"exited with status {status}"
            log.seek(0)
            return {"failure": f"Chromium {reason}\n{log.read()[-2000:]}".strip()}
        finally:
            # Chromium's child processes are in its process group.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            server.shutdown()


def print_messages(path: Path, source: str, messages: list[dict[str, Any]]) -> None:
    """Prints each of Tint's `messages` with the line of `source` that it refers to."""
    lines = source.split("\n")
    for message in messages:
        line_number = message["lineNum"]
        severity = "note" if message["type"] == "info" else message["type"]
        print(f"{path}:{line_number}: {severity}: {message['message']}")
        if 1 <= line_number <= len(lines):
            print(f"    {lines[line_number - 1].strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--chromium", default="chromium", metavar="PATH", help="default: chromium on PATH")
    parser.add_argument("--f16-as-f32", action="store_true", help="compile shaders that enable f16 with f32 instead")
    parser.add_argument("--timeout", type=float, default=120, help="in seconds (default: %(default)s)")
    arguments = parser.parse_args()
    paths = sorted(arguments.directory.glob("*.wgsl"))
    if not paths:
        sys.exit(f"error: no *.wgsl file in {arguments.directory}")
    chromium = shutil.which(arguments.chromium)
    if not chromium:
        sys.exit(f"error: executable {arguments.chromium} not found; install Chromium or pass --chromium")

    sources = [path.read_text(encoding="utf-8") for path in paths]
    inputs = [enable_subgroups(replace_f16(source) if arguments.f16_as_f32 else source) for source in sources]
    result = compile_sources(inputs, chromium, arguments.timeout)
    if "failure" in result:
        sys.exit(f"error: {result['failure']}")
    counts = dict.fromkeys(["accepted", "rejected"], 0)
    for path, source, messages in zip(paths, sources, result["messages"], strict=True):
        print_messages(path, source, messages)
        outcome = "accepted"
        if any(message["type"] == "error" for message in messages):
            outcome = "rejected"
        elif arguments.f16_as_f32 and F16_DIRECTIVE.search(source):
            outcome = "accepted only with f32 in place of f16"
        counts[outcome] = counts.get(outcome, 0) + 1
    print(f"Optional features of the adapter: {', '.join(result['features']) or 'none'}.")
    print(f"{len(paths)} shaders: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}.")
    sys.exit(1 if counts["rejected"] else 0)


if __name__ == "__main__":
    main()
