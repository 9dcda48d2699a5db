"""Run PaddleSpeech's own synthesize_e2e.py, as its tutorial does, and compare with our sound.

Only what the environment leaves out is replaced: ONNX, Cantonese, and G2PW by pypinyin.
"""

import json
import sys
import zlib  # noqa: F401 (before Paddle)
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile


def main(model, text, ours):
    absent = ("g2pw", "rhy_prediction.rhy_predictor", "canton_frontend", "en_frontend")
    for name in ("onnxruntime", *(f"paddlespeech.t2s.frontend.{one}" for one in absent)):
        sys.modules[name] = mock.Mock()
    import jieba
    from paddlespeech.t2s.exps import syn_utils, synthesize_e2e

    jieba.dt.tmp_dir = str(Path.cwd())
    syn_utils.Frontend = partial(syn_utils.Frontend, g2p_model="pypinyin")
    Path("sentences.txt").write_text(f"theirs {text}\n", "utf-8")
    options = {
        "am": "fastspeech2_aishell3",
        "am_config": model / "default.yaml",
        "am_ckpt": next(model.glob("*.pdz")),
        "am_stat": model / "speech_stats.npy",
        "phones_dict": model / "phone_id_map.txt",
        "speaker_dict": model / "speaker_id_map.txt",
        "spk_id": json.loads((model / "oarlock.json").read_text("utf-8"))["speaker_id"],
        "voc": "hifigan_aishell3",
        "voc_config": model / "vocoder/default.yaml",
        "voc_ckpt": next(model.glob("vocoder/*.pdz")),
        "voc_stat": model / "vocoder/feats_stats.npy",
        "lang": "zh",
        "text": "sentences.txt",
        "output_dir": ".",
        "ngpu": 0,
    }
    sys.argv[1:] = [f"--{name}={value}" for name, value in options.items()]
    synthesize_e2e.main()
    theirs, rate = soundfile.read("theirs.wav", dtype="int16")
    margin = round(0.15 * rate)
    difference = theirs.astype(int) - soundfile.read(ours, dtype="int16")[0][margin:-margin]
    return {"deviation": float(theirs.std()), "largest_difference": int(np.abs(difference).max())}


if __name__ == "__main__":
    Path("comparison.json").write_text(json.dumps(main(Path(sys.argv[1]), *sys.argv[2:])))
