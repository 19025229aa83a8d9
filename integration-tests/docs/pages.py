"""usage: pages.py DIR

Reads the manual's pages. Run as a program, it writes each C++ block to DIR/PAGE/HEADING.inc.

What tests a fenced block follows from its language, or from a comment on the line above it:

    cpp                       snippets_test.cpp includes it
    sh, python                commands_test.py runs it
    console                   the same, and compares what each `$ command` prints
    text, mermaid             nothing: it is output or a drawing
    <!-- saved as FILE -->    commands_test.py writes it there, for a later command to use
    <!-- run by PATH -->      that test or script takes it from the page, or holds its commands
"""

import collections
import re
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md", "clients/*/*.md")
    for path in ROOT.glob(pattern)
)

_PART = re.compile(
    r"^(?:<!-- (?P<mark>saved as|run by) (?P<path>\S+) -->\n)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$|^#+ (?P<heading>[^\n]*)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    name: str
    language: str
    code: str
    saved_as: str | None
    run_by: str | None

    @property
    def place(self):
        return f"{self.page}:{self.line}"

    @property
    def is_included(self):
        return self.language == "cpp" and not self.saved_as and not self.run_by


def text_of(page):
    return (ROOT / page).read_text()


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    return {anchor(part["heading"]) for part in _PART.finditer(text_of(page)) if part["heading"]}


def prose(page):
    """The page with its blocks left blank."""
    return _PART.sub(lambda part: part[0] if part["heading"] else "", text_of(page))


def blocks(page):
    text, heading, seen = text_of(page), "", collections.Counter()
    for part in _PART.finditer(text):
        if part["heading"]:
            heading = anchor(part["heading"])
            continue
        seen[heading, part["language"]] += 1
        number = seen[heading, part["language"]]
        marks = {part["mark"]: part["path"]}
        yield Block(
            page,
            text.count("\n", 0, part.start("code")) + 1,
            f"{Path(page).stem}/{heading}{f'-{number}' if number > 1 else ''}.inc",
            part["language"],
            part["code"],
            marks.get("saved as"),
            marks.get("run by"),
        )


def write_includes(directory):
    """Leaves alone those that have not changed, so that a change of prose compiles nothing."""
    wanted = {directory / b.name: b.code for page in PAGES for b in blocks(page) if b.is_included}
    for file in set(directory.glob("*/*.inc")) - wanted.keys():
        file.unlink()
    for file, code in wanted.items():
        if not file.exists() or file.read_text() != code:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code)


if __name__ == "__main__":
    write_includes(Path(sys.argv[1]))
