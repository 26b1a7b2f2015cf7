"""Runs a block of shell commands."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from manual.exceptions import is_excused

# A line, with the lines that continue it and any here-document.
COMMAND = re.compile(r"^(?:.*<<'(\w+)'\n(?s:.*?)^\1|(?:.*\\\n)*.+)$", re.MULTILINE)
# Any other command might change the machine, so a new one must be thought about.
HARMLESS = re.compile(r"(\w+=\S+ )*(planeflow|cat|cd|echo|export|install|printf|source|wait)\b")
# A plain `wait` ignores failures.
WAIT = 'for job in "${started[@]}"; do wait "$job"; done; started=()'


def runnable(block: str) -> str:
    """The block, without the commands that get another check."""
    subprocess.run(["bash", "-n"], input=block, text=True, check=True)
    commands = [found[0] for found in COMMAND.finditer(block) if not is_excused(found[0])]
    for command in commands:
        assert HARMLESS.match(command), f"nothing checks `{command}`; see manual/exceptions.py"
    return "\n".join(commands)


def shortened(script: str) -> str:
    script = re.sub(r"planeflow run \S+(?!.*--frames)(?=\s|$)", r"\g<0> --frames 1", script)
    return re.sub(r"planeflow tune \S+", r"\g<0> --seconds 1", script)


def run(script: str, folder: Path, environment: dict[str, str], within: Sequence[str] = ()) -> str:
    """What it prints. Every command must succeed, unless its comment says `exits with N`."""
    script = re.sub(r"&$", "& started+=($!)", script, flags=re.MULTILINE)
    script = re.sub(r"^wait$", WAIT, f"{script}\nwait", flags=re.MULTILINE)
    script = re.sub(r"^(.*) # exits with (\d).*", r"(set +e; \1; test $? = \2)", script, flags=re.MULTILINE)
    command = [*within, "bash", "-e", "-o", "pipefail", "-c", script]
    with tempfile.TemporaryFile("w+") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        shell = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.wait(180)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        log.seek(0)
        said = log.read()
    assert shell.wait() == 0, f"{script}\n{said}"
    return said
