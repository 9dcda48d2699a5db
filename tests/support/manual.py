"""The manual's pages and their code blocks."""

import re

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def command_lines(page):
    return [line for one in blocks(page, "sh") for line in one.replace("\\\n", "").splitlines()]
