import json
import os
import subprocess
from pathlib import Path

import pytest
from kimi_code import Kimi
from processes import wait_until
from servers import billed, configure, recorder
from tools import BRIDGE, KIMI_VERSIONS

# Starts a bridge as the unit would, so that the install has one to find.
SYSTEMCTL = """\
#!/bin/sh
[ "$2" != restart ] || exec "$BRIDGE" start
"""


def bridge(user: Path, *arguments: str | Path, **variables: str) -> str:
    env = {"HOME": str(user), **variables}
    return subprocess.run([BRIDGE, *arguments], env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_kimi_code_starts_the_bridge_by_the_hook(tmp_path, version):
    kimi = Kimi(tmp_path / "it's a user", version)
    with recorder(tmp_path, token=None) as collector:
        configure(kimi.user, f'endpoint = "{collector.http}"')
        try:
            bridge(kimi.user, "hook", "install")
            for label in ("first", "second"):
                bridge(kimi.user, "stop")
                assert not json.loads(bridge(kimi.user, "status", "--json"))["running"]
                kimi.ask("echo", label)
                wait_until(lambda: collector.usage() == billed(kimi.mock.ledger), f"the {label} session's calls")
                assert json.loads(bridge(kimi.user, "status", "--json"))["running"]
        finally:
            bridge(kimi.user, "stop")
    assert kimi.mock.ledger
    assert "kimi-otel" not in kimi.wire(), "the hook has left a mark in a session"


def test_systemd_accepts_the_unit(tmp_path):
    user = tmp_path / 'a "100%" $user'
    systemctl = user / "bin" / "systemctl"
    systemctl.parent.mkdir(parents=True)
    systemctl.write_text(SYSTEMCTL)
    systemctl.chmod(0o700)
    with recorder(tmp_path, token=None) as collector:
        configure(user, f'endpoint = "{collector.http}"')
        try:
            bridge(user, "service", "install", PATH=str(systemctl.parent), BRIDGE=str(BRIDGE))
        finally:
            bridge(user, "stop")
    unit = tmp_path / "kimi-otel.service"
    unit.write_text((user / ".config/systemd/user/kimi-otel.service").read_text())
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": os.environ["PATH"]}
    done = subprocess.run(["systemd-analyze", "--user", "verify", unit], env=env, capture_output=True, text=True)
    # It exits 0 after some complaints, such as an unknown key.
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
