"""The error for a text, a lexicon's line or an option that cannot be used."""


class BadInput(ValueError):
    """It has a finding's fields, but needs no Oarlock, so that an export can raise it too."""

    def __init__(self, code: str, message: str, fix: str, line: int | None = None) -> None:
        super().__init__(f"{message}. {fix}")
        self.code, self.message, self.fix, self.line = code, message, fix, line
