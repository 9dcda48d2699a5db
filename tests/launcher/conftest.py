import os

import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No setting of the machine's reaches a test, and no test reaches the user's folders."""
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_", "MLFLOW_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("HOME", "OARLOCK_HOME", "OARLOCK_CACHE", "UV_CACHE_DIR", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    # huggingface_hub finds this file once, as it is imported.
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "hf-token"))
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
