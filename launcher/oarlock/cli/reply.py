"""What a subcommand answers, in both of its forms."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.text import Text

from oarlock.protocol.findings import Finding
from oarlock.runs.result import Result


@dataclass(frozen=True)
class Reply:
    content: dict[str, Any]  # for --json
    lines: Iterable[Text]  # for people
    findings: Sequence[Finding] = ()
    exit_status: int = 0
    long_list: tuple[str, Iterable[str]] | None = None  # one more key, and its members as JSON

    def json_pieces(self) -> Iterator[str]:
        whole = json.dumps(self.content, ensure_ascii=False)
        if self.long_list is None:
            yield whole
            return
        key, members = self.long_list
        yield f'{whole.removesuffix("}")}, "{key}": ['
        for number, member in enumerate(members):
            yield f", {member}" if number else member
        yield "]}"

    @classmethod
    def of_result(cls, result: Result, lines: Iterable[Text] = ()) -> "Reply":
        return cls(result.to_json(), list(lines), result.findings, result.exit_status)

    @classmethod
    def ok(cls, lines: Iterable[Text], **content: Any) -> "Reply":
        return cls({"status": "ok", **content}, list(lines))
