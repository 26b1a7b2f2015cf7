"""What the manual puts in backticks exists in the code."""

import re
from functools import cache

import pytest

from manual import PAGES, ROOT, prose
from manual.sources import FOLDERS, sources

# Other projects' names, which the code has no need to spell.
FOREIGN = re.compile(r"_libs|cv_bridge|CALIB_\w+|CYCLONEDDS_.*")
CUPVA = re.compile(r"Cmd\w+|\w+DataFlow|PrintDMAGraph|LogDescriptors|LogChannels|DMAPerfWarnings")
# The code joins these from parts, or drops their punctuation before it compares them.
DERIVED = {"type_score", "brown_conrady", "kannala_brandt"}


@cache
def words() -> set[str]:
    found = set()
    for text in sources().values():
        found.update(re.findall(r"\w+", text))
    return found


def has_member(owner: str, member: str) -> bool:
    if owner.islower():
        return {owner, member} <= words()
    block = re.compile(rf"^(?:pub )?(?:impl|struct|enum|trait)\b[^{{;]*\b{owner}\b[^{{;]*\{{\n(?:.+\n|\n)*?\}}", re.M)
    public = re.compile(rf"^    (?:pub (?:const |unsafe )*(?:fn )?|fn )?{member}\b", re.MULTILINE)
    texts = [text for name, text in sources().items() if name.endswith(".rs") and owner in text and member in text]
    return any(public.search(body) for text in texts for body in block.findall(text))


def exists(span: str) -> bool:
    if span in DERIVED or FOREIGN.fullmatch(span) or CUPVA.fullmatch(span):
        return True
    if found := re.match(r"(?:\w+::)*(\w+)::(\w+)", span):
        return has_member(*found.groups())
    if re.fullmatch(rf"(?:{'|'.join(FOLDERS)})/[\w./-]*", span):
        return (ROOT / span).exists()
    if found := re.fullmatch(r"--([a-z-]+)(?: [\w|]+)?", span):
        return found[1].replace("-", "_") in words() or any(f"--{found[1]}" in text for text in sources().values())
    if found := re.fullmatch(r"([A-Za-z_][\w.]*?)(?: ?=.*|\(.*\))?", span):
        return "." in found[1] or found[1] in words()
    return True


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_names_exist(page: str) -> None:
    assert sorted({span for span in re.findall(r"`([^`]+)`", prose(page)) if not exists(span)}) == []


def test_a_method_of_another_type_does_not_count() -> None:
    assert exists("Graph::reference")
    assert not exists("Graph::evaluate")
