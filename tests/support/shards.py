"""Save weights in shards, as transformers and PaddleNLP do."""

import json


def write_shards(folder, name, tensors, save):
    stem, suffix = name.split(".")
    names = [f"{stem}-0000{number}-of-00002.{suffix}" for number in (1, 2)]
    shard_of = {tensor: names[at % 2] for at, tensor in enumerate(tensors)}
    for shard in names:
        save({key: one for key, one in tensors.items() if shard_of[key] == shard}, folder / shard)
    index = {"metadata": {"total_size": 1}, "weight_map": shard_of}
    (folder / f"{name}.index.json").write_text(json.dumps(index))
    return [folder / one for one in names]
