"""No link is broken, and no block goes untested."""

import re
import unittest
from pathlib import Path

from pages import PAGES, ROOT, anchors, blocks, prose, text_of

SNIPPETS = Path(__file__).with_name("snippets_test.cpp").read_text()


def links(page):
    """Each as the file that it leads to, and its anchor."""
    for target in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if not target.startswith("https://"):
            path, _, anchor = target.partition("#")
            yield ((ROOT / page).parent / path).resolve() if path else ROOT / page, anchor


def is_run_by_its_file(block):
    runner = (ROOT / block.run_by).read_text()
    commands = [line.split("#")[0].strip() for line in block.code.splitlines()]
    return block.page in runner or all(command in runner for command in commands)


def is_used_later(block):
    """By its name, or by that of the project that holds it."""
    later = [b for b in blocks(block.page) if b.line > block.line]
    name = block.saved_as.split("/")[0]
    return any(name in b.code for b in later if b.language in ("sh", "console"))


def is_tested(block):
    if block.run_by:
        return is_run_by_its_file(block)
    if block.saved_as:
        return is_used_later(block)
    if block.language == "cpp":
        return f'\n#include "{block.name}"\n' in SNIPPETS
    if block.language == "console":
        return block.code.startswith("$ ")
    if block.language in ("text", "mermaid"):
        return not re.search(r"^(\$ |tine |scripts/|build/|#include)", block.code, re.MULTILINE)
    return block.language in ("sh", "python")


class Pages(unittest.TestCase):
    def test_every_block_is_tested(self):
        every = [block for page in PAGES for block in blocks(page)]
        self.assertGreater(len(every), 50)
        self.assertEqual([block.place for block in every if not is_tested(block)], [])

    def test_code_is_only_in_blocks_that_these_tests_can_see(self):
        for page in PAGES:
            with self.subTest(page):
                self.assertEqual(re.findall(r"\n\n(?: {4}|\t).*|.*(?:```|~~~).*", prose(page)), [])

    def test_every_link_leads_somewhere(self):
        broken = [
            f"{page}: {file}#{anchor}"
            for page in PAGES
            for file, anchor in links(page)
            if not file.exists() or (anchor and anchor not in anchors(file))
        ]
        self.assertEqual(broken, [])

    def test_every_page_can_be_reached_from_the_readme(self):
        reached = [ROOT / "README.md"]
        for page in reached:
            reached += {file for file, _ in links(page) if file.suffix == ".md"} - set(reached)
        self.assertEqual({ROOT / page for page in PAGES} - set(reached), set())

    def test_every_page_that_the_code_names_exists(self):
        patterns = ("*/src/**/*.?pp", "*/include/**/*.hpp", "connectors/*/src/*", "*/*.thrift")
        files = [file for pattern in patterns for file in ROOT.glob(pattern) if file.is_file()]
        named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", text_of(file))}
        self.assertTrue(named)
        self.assertEqual(named - set(PAGES), set())
