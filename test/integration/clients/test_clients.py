"""Each client passes the conformance suite and runs its example, and grpcurl needs no client."""

import json
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

import rigline

ROOT = Path(__file__).resolve().parents[3]
RIGLINE = ["node", ROOT / "bin/rigline.js"]
ADAPTERS = ROOT / "clients/conformance/adapters"
TOKEN = "open-sesame"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def from_the_docs(language, start):
    page = (ROOT / "docs/clients.md").read_text(encoding="utf-8")
    [block] = re.findall(f"```{language}\n({start}.*?)```", page, re.DOTALL)
    return block


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    token = tmp_path_factory.mktemp("server") / "token"
    token.write_text(TOKEN)
    command = [*RIGLINE, "serve", "--listen", "127.0.0.1:0", "--token-file", token]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().removeprefix("listening on ").strip()
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("adapter", "skipped"),
    [
        # A blocking client cannot have two steps under way.
        pytest.param([sys.executable, ADAPTERS / "python.py"], 2, id="python"),
        pytest.param([sys.executable, ADAPTERS / "python.py", "--asyncio"], 0, id="asyncio"),
        pytest.param(["node", ADAPTERS / "typescript.mjs"], 0, id="typescript"),
        pytest.param(["go", "-C", ROOT / "clients/go", "run", "./internal/adapter"], 0, id="go"),
    ],
)
def test_a_client_conforms(adapter, skipped):
    # Go's first answer waits for the compiler.
    summary = run(*RIGLINE, "conformance", "--timeout", "600", "--", *adapter).splitlines()[-1]
    print(summary)
    assert summary.endswith(f"passed, 0 failed, {skipped} skipped")


def test_the_typescript_and_go_examples_see_the_same_episodes(address):
    variables = {**os.environ, "RIGLINE_TOKEN": TOKEN}
    typescript, go = (
        run(*command, address, env=variables)
        for command in (
            ["node", ROOT / "clients/typescript/examples/cartpole.mjs"],
            ["go", "-C", ROOT / "clients/go", "run", "./examples/cartpole"],
        )
    )
    assert re.match(r"mean return: \d\d\.\d\nepoch 1: [1-9]\d* lessons", typescript)
    assert go == typescript


GO_OVER_TLS = """package main

import (
	"context"
	"fmt"
	"os"

	"rigline.invalid/rigline"
)

func main() {
	whole := rigline.TLS{CA: "ca.pem", Cert: "client.pem", Key: "client.key"}
	for _, files := range []rigline.TLS{whole, {CA: "ca.pem"}, {}, {CA: "ca.key"}} {
		option, err := rigline.WithTLS(files)
		if err == nil {
			_, err = rigline.Connect(context.Background(), os.Args[1], "", option)
		}
		fmt.Printf("%q ", rigline.CodeOf(err))
	}
}
"""


def test_the_go_client_passes_mutual_tls_only_with_the_right_files(tmp_path):
    page = (ROOT / "docs/access.md").read_text(encoding="utf-8")
    [commands] = re.findall("```sh\n(new=.*?)```", page, re.DOTALL)
    run("sh", "-ec", commands, cwd=tmp_path)
    source, program = tmp_path / "main.go", tmp_path / "main"
    source.write_text(GO_OVER_TLS)
    run("go", "-C", ROOT / "clients/go", "build", "-o", program, source)
    flags = ["--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-client-ca", "ca.pem"]
    command = [*RIGLINE, "serve", "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as server:
        try:
            codes = run(program, server.stdout.readline().split()[-1], cwd=tmp_path)
        finally:
            server.terminate()
    assert codes == '"" "unavailable" "unavailable" "invalid_argument" '


def test_the_docs_commands_give_another_go_module_the_client(tmp_path):
    shutil.copy(ROOT / "clients/go/examples/cartpole/main.go", tmp_path)
    commands = from_the_docs("sh", "go mod").replace("/path/to/rigline", shlex.quote(str(ROOT)))
    run("sh", "-ec", f"go mod init example.test/trainer\n{commands}go vet", cwd=tmp_path)


def test_the_docs_typescript_runs(address):
    script = from_the_docs("js", "import")
    command = ["node", "--input-type=module", "-e", script.replace("127.0.0.1:50051", address)]
    printed = run(*command, cwd=ROOT, env={**os.environ, "RIGLINE_TOKEN": TOKEN, "NO_COLOR": "1"})
    assert printed.startswith("Float64Array(2) [ 1, 1 ]")


def test_the_asyncio_example_plays_an_epoch():
    printed = run(sys.executable, ROOT / "examples/asyncio_agents.py")
    assert re.match(r"won: \d+ of 16\nepoch 1: \w", printed)


def test_the_docs_grpcurl_command_steps_as_the_python_client_does(address):
    command = from_the_docs("sh", "grpcurl").replace("grpcurl", '"$GRPCURL"')
    command = command.replace("127.0.0.1:50051", address)
    assert b64encode(struct.pack("<Q", 7)).decode() in command
    printed = run("sh", "-c", command, env={**os.environ, "RIGLINE_TOKEN": TOKEN})
    opened, *answers = json.loads("[" + printed.replace("\n}\n{", "\n},\n{") + "]")
    assert opened["opened"]["actionSpace"]["discrete"]["n"] == "2"
    seen = [b64decode(one["steps"]["observations"]["columns"][0]["data"]) for one in answers]
    with rigline.connect(address, TOKEN) as rig, rig.make("cartpole") as env:
        assert seen == [env.reset(seed=7)[0].tobytes(), env.step(1)[0].tobytes()]
