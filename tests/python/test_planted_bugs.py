"""Each of the simulator's checks must catch a bug that is planted in a copy of the code that sessions run."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
QUEUE = "runtime/src/schedule/queue.rs"
SCHEDULER = "runtime/src/schedule/scheduler.rs"
LAUNCHER = "runtime/src/session/launch.rs"
FLIGHT = "runtime/src/session/flight.rs"

# The check; the file; right code; and that code with the bug, which is there only while BUG is true.
BUGS = {
    "a replaced frame is not counted": (
        "every frame ends once",
        QUEUE,
        "replaced.map(|item| (item, DropCause::Replaced))",
        "replaced.filter(|_| !BUG).map(|item| (item, DropCause::Replaced))",
    ),
    "a frame jumps its queue": (
        "frames stay in order",
        QUEUE,
        "self.waiting.push_back(item);",
        "if BUG { self.waiting.push_front(item) } else { self.waiting.push_back(item) }",
    ),
    "a sink gets a fence that has passed": (
        "no surface is read before its fence",
        LAUNCHER,
        "slot.surface.clone().zip(slot.fence.clone())",
        "slot.surface.clone().zip(slot.fence.clone().map(|fence| if BUG "
        "{ let early = Fence::new(0, None); early.issue(None); early } else { fence }))",
    ),
    "a sink's surfaces are taken in turn, held or not": (
        "no surface is reused while it is held",
        LAUNCHER,
        "pools[buffer].take();",
        "if BUG { Some(pools[buffer].surfaces()[0].clone()) } else { pools[buffer].take() };",
    ),
    "a frame never gives its surfaces back": (
        "nothing leaks",
        FLIGHT,
        "*slot = Slot::default();",
        "if BUG && self.turn == 0 { std::mem::forget(slot.surface.take()) } *slot = Slot::default();",
    ),
    "the end of a frame is not noted": (
        "nothing deadlocks",
        SCHEDULER,
        "self.flows[flow].running -= 1;",
        "self.flows[flow].running -= usize::from(!BUG);",
    ),
    "a frame behind a gate takes the newest parameters": (
        "a frame keeps its parameters",
        LAUNCHER,
        "flight.version.as_deref()",
        "flight.version.as_deref().filter(|_| !BUG)",
    ),
}


@pytest.fixture(scope="module")
def program() -> str:
    """The simulation's tests, built once with every bug, of which the variable PLANTED chooses one."""
    copy = TARGET / "planted"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "target"), copy_function=shutil.copy)
    for name, (_, file, right, wrong) in BUGS.items():
        text = (copy / file).read_text()
        assert text.count(right) == 1, f"{file} has changed; plant this anew: {name}"
        switch = f'std::env::var("PLANTED").is_ok_and(|bug| bug == "{name}")'
        (copy / file).write_text(text.replace(right, wrong.replace("BUG", switch)))
    # Unoptimised, the copy builds sooner, and its files do not replace the real ones.
    crates = ["planeflow", "planeflow-board", "planeflow-pipelines", "planeflow-tests"]
    settings = [f"--config=profile.dev.package.{crate}.opt-level=0" for crate in crates]
    command = ["cargo", "test", "--workspace", "--test", "sim", "--no-run", "--target-dir", str(TARGET), *settings]
    built = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    found = re.search(r"Executable .*\((.*)\)", built.stderr)
    assert found, built.stderr
    return str(copy / found[1])


def random_graphs(program: str, **variables: str) -> subprocess.CompletedProcess[str]:
    command = [program, "ten_thousand_graphs"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("bug", BUGS)
def test_the_check_catches_its_bug_and_the_seed_replays_it(program: str, bug: str) -> None:
    failure = re.search(
        r"the check that (.*?) failed.*PLANEFLOW_SEED=(\d+)", random_graphs(program, PLANTED=bug).stdout
    )
    assert failure and failure[1] == BUGS[bug][0]
    assert failure[0] in random_graphs(program, PLANTED=bug, PLANEFLOW_SEED=failure[2]).stdout
    assert " 1 passed" in random_graphs(program, PLANEFLOW_SEED=failure[2]).stdout
