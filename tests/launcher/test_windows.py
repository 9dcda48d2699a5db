"""What Windows needs, as far as Linux can test it. `make check-windows` has the rest."""

import _thread
import errno
import io
import os
import re
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from oarlock.cli.doctor import software
from oarlock.common import locations, quoting
from oarlock.config import extras, overrides
from oarlock.protocol import explanations, files, system
from oarlock.protocol.errors import SetupError
from oarlock.provisioning.environments import builds, declaration, toolchain
from oarlock.provisioning.environments.variants import Variant
from oarlock.reports.terminal import text
from oarlock.runs.folder import Run
from oarlock.supervision import postmortem
from tests.support.processes import ctrl_c_works  # noqa: F401


@pytest.fixture(autouse=True)
def on_windows(monkeypatch):
    monkeypatch.setattr(system, "IS_WINDOWS", True)


@pytest.fixture
def speech():
    return declaration.find("paddlespeech", Path())


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"data.path=C:\Users\张三\voice", r"data.path=C:\Users\张三\voice"),
        ("It's here.", '"It\'s here."'),
        ("R&D|x", '"R&D|x"'),
        ("C:\\my data\\", '"C:\\my data\\\\"'),
        ('say "a&b"', '"say ""a&b"""'),
        ("50%", '"50%"'),
        ("%PATH% b", '%"PATH"%" b"'),
        ("", '""'),
    ],
)
def test_a_word_is_quoted_for_cmd(word, typed):
    assert quoting.quote(word) == typed


def test_printed_commands_fit_cmd_and_need_no_make(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "my venv/oarlock.exe")])
    run = Run(tmp_path / "my run")
    assert text.command("resume", run.handle) == f'"my venv/oarlock.exe" resume "{run.root}"'
    assert (
        r"`python scripts\bootstrap.py --extras=ray`" in extras.if_missing("hydra/launcher/ray").fix
    )


def test_a_recipe_s_path_may_have_backslashes_and_spaces():
    parsed = overrides.parse([r"recipe=C:\my", r"recipes\tagger", "seed=1"])
    assert list(map(str, parsed)) == [r"recipe=C:\my recipes\tagger", "seed=1"]


def keep_open(monkeypatch, refusals):
    """Refuse that many renames, as Windows does while another program has the file open."""
    left, rename = iter(range(refusals)), Path.replace

    def refuse(source, target):
        if next(left, None) is None:
            return rename(source, target)
        problem = PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        problem.winerror = 5
        raise problem

    monkeypatch.setattr(Path, "replace", refuse)


def test_a_write_waits_for_a_program_that_has_the_file_open(tmp_path, monkeypatch):
    files.write_text(tmp_path / "out/a.txt", "old")
    keep_open(monkeypatch, 2)
    files.write_text(tmp_path / "out/a.txt", "new")
    assert (tmp_path / "out/a.txt").read_text() == "new"
    keep_open(monkeypatch, 2)
    with files.atomic_folder(tmp_path / "out") as partial:
        (partial / "b.txt").touch()
    assert os.listdir(tmp_path / "out") == ["b.txt"]  # noqa: PTH208


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, monkeypatch):
    file = tmp_path / "out/scores.csv"
    files.write_text(file, "old")
    keep_open(monkeypatch, 1000)
    monkeypatch.setattr(files, "_IN_USE_SECONDS", 0.1)
    with pytest.raises(PermissionError) as caught:
        files.write_text(file, "new")
    finding = explanations.of_exception(caught.value, in_worker=False)
    assert (finding.file, "another program" in finding.message) == (str(file), True)
    assert [one.read_text() for one in file.parent.iterdir()] == ["old"]


def test_a_pipe_that_nobody_reads_ends_nothing_but_other_errors_do(tmp_path, monkeypatch):
    class Unread(io.FileIO):
        def write(self, content):
            if os.path.samestat(os.fstat(self.fileno()), (tmp_path / "pipe").stat()):
                raise OSError(errno.EINVAL, "Invalid argument")
            return len(content)

    with io.TextIOWrapper(Unread(tmp_path / "pipe", "w")) as stream:
        with system.ignoring_closed_pipe():
            stream.buffer.write(b"a request")
        monkeypatch.setattr(sys, "stderr", stream)
        console = text.console(stderr=True)
        console.print("a step")
    assert console.quiet
    with pytest.raises(OSError, match="full"), system.ignoring_closed_pipe():
        raise OSError(errno.ENOSPC, "full")


def test_ctrl_c_ends_a_wait_for_a_child():
    """Like Ctrl-C on Windows, `interrupt_main` only sets a flag, and wakes no system call."""
    with subprocess.Popen(["sleep", "20"]) as child:
        threading.Timer(0.2, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            system.interruptibly(child.wait)
        assert child.returncode is None
        child.kill()
    assert system.interruptibly(lambda: 3) == 3
    with pytest.raises(ZeroDivisionError):
        system.interruptibly(lambda: 1 / 0)


def test_a_crash_is_told_by_the_code_that_people_search_for():
    where = postmortem.WorkerPosition("train")
    finding = postmortem.of_death(where, 3221225477, "", Path("log"), by_kernel=False)
    assert finding.message == "the worker crashed with the code 0xC0000005 in the stage train"


def test_the_doctor_misses_neither_avx_nor_visual_cpp(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "AMD64")
    monkeypatch.setattr(system, "processor", lambda: system.Processor("", "", frozenset({"ssse3"})))
    ((avx, runtime),) = (check.findings for check in software.system())
    assert avx.code == "no-avx"
    assert "VCOMP140.DLL" in runtime.message
    assert "winget install Microsoft.VCRedist" in runtime.fix


def test_the_doctor_speaks_of_a_compiler_only_where_it_looked(speech, tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE", str(tmp_path / "empty"))
    has_wheel = replace(speech, compiled=["pyworld; sys_platform == 'other'"])
    checked = software.variant(Variant(has_wheel, "cpu"))
    assert checked.detail.startswith("not built")
    assert "compiler" not in checked.detail


def test_visual_cpp_is_looked_for_with_vswhere(speech, tmp_path, monkeypatch):
    monkeypatch.setenv("PROGRAMFILES(X86)", str(tmp_path))
    with pytest.raises(SetupError) as caught:
        toolchain.verify(speech, None)
    assert "Workload.VCTools" in caught.value.findings[0].fix
    vswhere = tmp_path / "Microsoft Visual Studio/Installer/vswhere.exe"
    files.write_text(vswhere, "#!/bin/sh\necho C:/BuildTools\n")
    vswhere.chmod(0o755)
    toolchain.verify(speech, None)


def test_the_cache_has_a_short_path_unless_there_is_one_already(tmp_path, monkeypatch):
    monkeypatch.delenv("OARLOCK_CACHE", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda _: str(tmp_path / "AppData/Cache"))
    assert locations.cache() == tmp_path / ".cache/oarlock"
    (tmp_path / "AppData/Cache").mkdir(parents=True)
    assert locations.cache() == tmp_path / "AppData/Cache"


@pytest.mark.parametrize(("name_length", "codes"), [(20, []), (40, ["long-path"])])
def test_a_cache_that_lies_too_deep_is_named(name_length, codes, monkeypatch):
    monkeypatch.setattr(system, "longest_path", lambda: 259)
    monkeypatch.setenv("OARLOCK_CACHE", f"/C/Users/{'n' * name_length}/.cache/oarlock")
    assert [finding.code for finding in builds.if_too_deep()] == codes


def test_no_other_code_quotes_for_a_posix_shell():
    package = Path(quoting.__file__).parents[1]
    sources = {file.relative_to(package).as_posix(): file for file in package.rglob("*.py")}
    users = {
        name
        for name, file in sources.items()
        if re.search(rb"shlex\.(quote|join)", file.read_bytes())
    }
    # The first two write for bash, and for another machine.
    assert users == {"cli/completion/command.py", "cli/fetch/command.py", "common/quoting.py"}
