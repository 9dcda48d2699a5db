import ast
import re

from tests.support import ROOT

MAKERS = ("error", "warning", "note", "BadRecord", "BadInput")
# Codes also reach a finding through tables and variables. These are the other words with a hyphen.
NO_CODES = re.compile(
    r"utf-|build-|mlflow-|worker-events|base-devel|optional-dep|requires-py|trusted-host|.*-url$"
    r"|ls-files|rev-parse|conda-forge|same-origin"
    r"|signal-files|label-studio|opencv-python"
)


def words(node):
    constants = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant))
    return {one for one in constants if re.fullmatch(r"[a-z]+(-[a-z]+)*", str(one)) and one}


def codes_in(file):
    tree = ast.parse(file.read_text("utf-8"))
    calls = (one for one in ast.walk(tree) if isinstance(one, ast.Call) and one.args)
    named = (one.args[0] for one in calls if getattr(one.func, "id", "") in MAKERS)
    hyphenated = {one for one in words(tree) if "-" in one and not NO_CODES.match(one)}
    return hyphenated.union(*(words(one) for one in named if isinstance(one, ast.Constant)))


def test_each_finding_s_code_is_in_the_docs():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    sources = [*ROOT.glob("launcher/**/*.py"), *ROOT.glob("recipes/**/*.py")]
    codes = set().union(*map(codes_in, sources))
    assert len(codes) > 100
    assert sorted(code for code in codes if f"`{code}`" not in manual) == []
