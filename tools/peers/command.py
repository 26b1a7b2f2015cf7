"""Child processes whose failures say what went wrong."""

import json
import shlex
import subprocess
from typing import Any


class CommandError(Exception):
    pass


def run(command: list[str]) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise CommandError(f"{shlex.join(command)} exited with {result.returncode}\n{result.stderr}".rstrip())
    return result.stdout


def run_for_json(command: list[str]) -> dict[str, Any]:
    output = run(command)
    try:
        answer = json.loads(output)
    except json.JSONDecodeError:
        answer = None
    if not isinstance(answer, dict):
        raise CommandError(f"{shlex.join(command)} printed {output!r}, not a JSON object")
    return answer
