"""Puts the built server into the wheel, as rigline/_server.zip."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = ["bin", "clients/conformance", "clients/typescript", "proto", "schema", "scripts", "src"]
MANIFESTS = ["package.json", "package-lock.json", "LICENSE"]
CLIENT_ONLY = "RIGLINE_CLIENT_ONLY"


class BundleServer(BuildHookInterface):
    scratch = None

    def initialize(self, version, build_data):
        checkout = Path(self.root).parent
        # An editable install runs its checkout's server, and an sdist has the archive already.
        if version == "editable" or not (checkout / "src/cli/main.ts").is_file():
            return
        if os.environ.get(CLIENT_ONLY) or not (shutil.which("node") and shutil.which("npm")):
            self.app.display_warning("Building the client alone. The server needs Node and npm.")
            return
        self.scratch = tempfile.TemporaryDirectory(prefix="rigline-wheel-")
        scratch = Path(self.scratch.name)
        if not (checkout / "node_modules/.bin/tsc").exists():
            checkout = set_up_copy(checkout, scratch / "checkout")
        run(["node", "scripts/build.mjs"], checkout)
        archive = scratch / "_server.zip"
        write_archive(checkout, archive)
        package = "rigline" if self.target_name == "wheel" else "src/rigline"
        build_data["force_include"][str(archive)] = f"{package}/{archive.name}"

    def finalize(self, version, build_data, artifact_path):
        if self.scratch:
            self.scratch.cleanup()


def set_up_copy(checkout, copy):
    """For a fresh clone, such as pip makes of a git URL."""
    for folder in SOURCES:
        shutil.copytree(checkout / folder, copy / folder)
    for file in [*MANIFESTS, "tsconfig.json"]:
        shutil.copy(checkout / file, copy)
    quiet = ["--no-audit", "--no-fund", "--loglevel=error"]
    run(["npm", "ci", "--include=dev", "--omit=optional", "--ignore-scripts", *quiet], copy)
    return copy


def run(command, folder):
    if subprocess.run(command, cwd=folder).returncode != 0:
        raise RuntimeError(
            f"Cannot build the Rigline server: `{' '.join(command)}` failed. It needs Node 20 or "
            f"later and npm's registry. For the client alone, set {CLIENT_ONLY}=1."
        )


def write_archive(checkout, archive):
    """The same bytes for the same server, since its digest names its folder in the cache."""
    files = [checkout / name for name in MANIFESTS]
    for folder in ("bin", "clients/conformance", "dist", "proto", "schema"):
        files += sorted(path for path in (checkout / folder).rglob("*") if path.is_file())
    with zipfile.ZipFile(archive, "w") as zipped:
        for file in files:
            if not file.name.endswith((".map", ".d.ts", ".tsbuildinfo", ".pyc")):
                entry = zipfile.ZipInfo(file.relative_to(checkout).as_posix())
                zipped.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
