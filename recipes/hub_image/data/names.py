"""Tell from its name whether a file is an image."""

LABEL_LIST = "label_list.txt"
SUFFIXES = frozenset((
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".gif", ".tif", ".tiff", ".avif",
    ".jp2", ".ppm", ".pgm", ".pbm", ".heic", ".heif",
))  # fmt: skip
SUFFIX_PATTERN = rf"\.(?i:{'|'.join(sorted(one[1:] for one in SUFFIXES))})(?![^\W_]|\.)"


def is_image(name: str) -> bool:
    if "://" in name and "?d=" not in name:  # a signed URL; Label Studio's has the path in `d`
        name = name.partition("?")[0]
    return name[name.rfind(".") :].lower() in SUFFIXES
