"""Installs what `packaging/build` leaves, away from the checkout and with no Rust on the path."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cases import CASES, expected, summary
from processes import running, wait_until
from servers import configure, recorder
from tools import CACHE, NODE_BIN, ROOT, TARGET

PACKAGES = TARGET / "packages"
ARCHIVE = f"kimi-otel-linux-{platform.machine()}.tar.gz"
CASE = CASES / "c-subagent-parallel"
BASICS = "awk cp curl dirname env gzip mkdir mktemp mv rm sh sha256sum tar uname"


class Machine:
    """A new user, whose path has the package managers and the basics, and nothing else."""

    def __init__(self, folder):
        self.home, self.tools = folder / "a user", folder / "tools"
        self.bin = self.home / ".local" / "bin"
        shutil.copytree(CASE / "home", self.home / ".kimi-code")
        self.tools.mkdir()
        search = f"{NODE_BIN}:{os.environ['PATH']}"
        for name in (*BASICS.split(), "node", "npm", "npx", "pipx", "uv", "uvx"):
            (self.tools / name).symlink_to(shutil.which(name, path=search))
        self.variables = {
            "PATH": f"{self.bin}:{self.tools}",
            "npm_config_offline": "true",
            "npm_config_audit": "false",
            "npm_config_prefix": str(self.home / ".local"),
            "npm_config_update_notifier": "false",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_INDEX": "1",
            "PIPX_DISABLE_SHARED_LIBS_AUTO_UPGRADE": "1",
            "UV_OFFLINE": "1",
            "UV_PYTHON": sys.executable,
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
        }

    def run(self, *command, status=0):
        env = {"HOME": str(self.home), **self.variables}
        done = subprocess.run(command, cwd=self.home, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def hook(self):
        return tomllib.loads((self.home / ".kimi-code" / "config.toml").read_text())["hooks"][0]["command"]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def collector(tmp_path, machine):
    with recorder(tmp_path, token=None) as collector:
        configure(machine.home, f'endpoint = "{collector.http}"\nsince = "all"')
        yield collector


def package(pattern):
    (found,) = PACKAGES.glob(pattern)
    return found


def wait_for_the_calls(collector):
    wait_until(lambda: summary(collector.calls()) == expected(CASE), "the calls")


INSTALLS = {
    "archive": lambda: ["sh", PACKAGES / "install.sh", PACKAGES],
    "pipx": lambda: ["pipx", "install", package("*.whl")],
    "uv": lambda: ["uv", "tool", "install", package("*.whl")],
    "npm": lambda: ["npm", "install", "--global", package("*.tgz")],
}


@pytest.mark.parametrize("way", INSTALLS)
def test_a_package_installs_the_binary_itself_and_runs_the_main_job(machine, collector, way):
    machine.run(*INSTALLS[way]())
    program = machine.bin / "kimi-otel"
    assert program.read_bytes() == Path(os.environ["STATIC_BINARY"]).read_bytes()
    machine.run("kimi-otel", "no-such-command", status=2)
    with running(program, "run", home=machine.home, **machine.variables) as process:
        wait_for_the_calls(collector)
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0

    try:
        machine.run("kimi-otel", "hook", "install")
    finally:
        machine.run("kimi-otel", "stop")
    assert machine.hook().startswith(f"'{program}' ")


@pytest.mark.parametrize("way", ["npx", "uvx"])
def test_a_hook_outlasts_the_cache_that_it_was_installed_from(machine, collector, way):
    flags = {"npx": ["--yes", "--package", package("*.tgz")], "uvx": ["--from", package("*.whl")]}[way]
    sessions = machine.home / ".kimi-code" / "sessions"
    aside = sessions.rename(machine.home / "aside")
    copy = machine.home / ".local" / "state" / "kimi-otel" / "kimi-otel"
    try:
        machine.run(way, *flags, "kimi-otel", "hook", "install")
        machine.run(copy, "stop")
        shutil.rmtree(machine.home / {"npx": ".npm", "uvx": ".cache"}[way])
        aside.rename(sessions)
        machine.run("sh", "-c", machine.hook())
        wait_for_the_calls(collector)
    finally:
        machine.run(os.environ["STATIC_BINARY"], "stop")


def test_what_cargo_installs_from_git_runs_the_main_job(machine, collector):
    program = shutil.copy(TARGET / "from-git" / "bin" / "kimi-otel", machine.home)
    assert machine.run(program, "man") == machine.run(os.environ["STATIC_BINARY"], "man"), "it is of other sources"
    machine.run(program, "export", "--final")
    wait_for_the_calls(collector)


def test_the_archive_has_a_static_binary_with_its_manual_and_completions(tmp_path):
    with tarfile.open(PACKAGES / ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    root = tmp_path / "kimi-otel"
    assert (root / "man" / "kimi-otel.1").is_file() and (root / "completions" / "kimi-otel.zsh").is_file()
    # There is no C library in this root, nor anything else.
    shutil.copytree(CASE / "home", root / "home")
    command = [shutil.which("unshare"), "--root", root, "/bin/kimi-otel", "report", "--json", "--home", "/home"]
    report = json.loads(subprocess.check_output(command, env={"HOME": "/"}))
    assert report["totals"]["calls"] == len(expected(CASE))


@pytest.fixture
def release(tmp_path):
    """A folder that is served as the release workflow leaves it, and its URL. Linux's binary plays Windows' too."""
    folder = tmp_path / "release"
    folder.mkdir()
    shutil.copy(PACKAGES / ARCHIVE, folder)
    with tarfile.open(folder / "kimi-otel-windows-x86_64.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(os.environ["STATIC_BINARY"], "kimi-otel/bin/kimi-otel.exe")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        subprocess.run([ROOT / "packaging" / "add-installers", folder, url], check=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, url
        server.shutdown()


@pytest.mark.parametrize("name", ["kimi-otel", "kimi-otel.exe"])
def test_an_installer_upgrades_only_to_what_matches_its_checksum(machine, release, name):
    folder, url = release
    pwsh = [CACHE / "powershell" / "bin" / "pwsh", "-NoProfile", "-Command"]
    command = ["sh", "-c", f"curl -fsS {url}/install.sh | sh"]
    if name.endswith(".exe"):
        command = [*pwsh, f"irm {url}/install.ps1 | iex"]
    program, sums = machine.bin / name, folder / "SHA256SUMS"
    machine.bin.mkdir(parents=True)
    program.write_text("an earlier release")
    right = sums.read_text()

    for wrong in ("".join("0" * 64 + line[64:] for line in right.splitlines(keepends=True)), ""):
        sums.write_text(wrong)
        assert "checksum" in machine.run(*command, status=1)
    sums.unlink()
    machine.run(*command, status=1)
    assert (list(machine.bin.iterdir()), program.read_text()) == ([program], "an earlier release")

    sums.write_text(right)
    machine.run(*command)
    assert list(machine.bin.iterdir()) == [program]
    assert machine.run(name, "--version").startswith("kimi-otel ")
