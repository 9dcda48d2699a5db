"""Accuracy of sentence classification on BANKING77 and on CSL."""

import argparse

from benchmarks.running import DATA, oarlock, scratch_home, train_seconds

CASES = {
    "banking77": ("model.base=minilm",),
    "csl": ("model.base=bert-base-chinese", "train.max_steps=100"),
}


def tune(data: str) -> None:
    settings = (f"data.path={DATA / 'sentences' / data}", *CASES[data], "compute.threads=1")
    run = oarlock("finetune", "recipe=ernie_cls", *settings, "--json")
    names = ("dev/accuracy", "test/accuracy", "test/macro_f1")
    scores = " | ".join(f"{run['metrics'][name]:.3f}" for name in names)
    interval = "{:.3f} to {:.3f}".format(*run["intervals"]["test/accuracy"])
    print(f"| {data} | {scores} | {interval} | {train_seconds(run)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES)
    only = parser.parse_args().only
    print("| Data | Dev accuracy | Test accuracy | Test macro F1 | 95% interval | Training |")
    with scratch_home():
        for name in [only] if only else CASES:
            tune(name)


if __name__ == "__main__":
    main()
