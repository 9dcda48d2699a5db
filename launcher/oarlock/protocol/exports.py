"""The names that both sides know of an export."""

FORMATS = ("paddle", "onnx")
DESCRIPTION, VERSION = "export.json", 1
PROBES = "held_out.npz"  # among a run's samples
