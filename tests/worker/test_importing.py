import importlib
import sys

from oarlock.worker import defer_packages


def test_a_package_runs_only_once_one_of_its_own_names_is_wanted(tmp_path, monkeypatch):
    for name, text in {
        "large/__init__.py": "",
        "large/parts/__init__.py": "from . import heavy\nfrom .light import VALUE as OWN",
        "large/parts/light.py": "VALUE = 1",
        "large/parts/heavy.py": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    defer_packages("large.parts", "not_installed")
    parts = importlib.import_module("large").parts
    assert (parts.light.VALUE, hasattr(parts, "__wrapped__")) == (1, False)
    assert "large.parts.heavy" not in sys.modules
    assert (parts.OWN, hasattr(parts, "absent")) == (1, False)
    assert "large.parts.heavy" in sys.modules
