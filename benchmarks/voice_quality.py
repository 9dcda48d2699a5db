"""Tune voices with the default settings, and have two models judge how they sound."""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

from benchmarks.running import DATA, ROOT, oarlock, python_with, scratch_home, transcripts

SPEECH = DATA / "speech"
BDL = (f"data.path={SPEECH / 'arctic_bdl'}", f"data.dev={SPEECH / 'arctic_bdl_dev'}")
VOICES = {
    "bdl": ("model.base=starter", *BDL),
    "bdl-griffin-lim": ("model.base=starter", *BDL, "task.vocoder=griffin-lim"),
    "sample": (),
}
JUDGES = ROOT / ".venv" / "judges"
JUDGE_PACKAGES = (
    ["torch==2.13.0"],
    ["transformers==5.27.1", "jiwer==4.0.0", "soundfile==0.14.0", "soxr==1.2.0"],
    ["--no-deps", "distillmos==0.9.1", "xls-r-sqa==0.1.0"],  # their torchaudio goes unused
)


def judge(python: str, spoken: dict[str, list[dict[str, str]]]) -> Any:
    command = [python, str(ROOT / "benchmarks" / "voice_judges.py")]
    return json.loads(subprocess.check_output(command, input=json.dumps(spoken), text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for every run, such as seed=1")
    parser.add_argument("--only", action="append", choices=VOICES)
    arguments, python = parser.parse_args(), python_with(JUDGES, *JUDGE_PACKAGES)
    with scratch_home() as scratch:
        rows = transcripts(SPEECH / "arctic_bdl_test")
        spoken = {"recordings": [{"input": text, "audio": str(file)} for file, text in rows]}
        seconds, sentences = {}, [text for _, text in rows]
        for name in arguments.only or VOICES:
            started, settings = time.monotonic(), (*VOICES[name], *arguments.overrides)
            run = oarlock("finetune", "recipe=fastspeech2", *settings, "--json")
            seconds[name] = f"{time.monotonic() - started:.0f} s"
            output = ("--output", str(Path(scratch, name)), "--json")
            spoken[name] = oarlock("predict", run["run_dir"], *sentences, *output)["predictions"]
        opinions = judge(python, spoken)
    print("| Voice | Distill-MOS | Word error rate | Whole run |", "|---|---|---|---|", sep="\n")
    for name, one in opinions.items():
        mos, wrong = one["mos"], one["word_error_rate"]
        print(f"| {name} | {mos:.2f} | {wrong:.3f} | {seconds.get(name, '')} |")


if __name__ == "__main__":
    main()
