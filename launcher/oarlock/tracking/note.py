"""The description at the top of a run's page in MLflow: its verdict, its faults and commands.

MLflow renders it as Markdown. Whatever may hold a user's text is inside a code block.
"""

import re

from oarlock.protocol.findings import Finding
from oarlock.reports import commands, verdict, wording
from oarlock.reports.record import ReportData
from oarlock.runs.folder import Run

TAG = "mlflow.note.content"

_COMMANDS = ("Go on", "Reproduce it", "Score again", "It was started as")
_LONGEST = 5000  # MLflow 2's limit for a tag
_LONGEST_PART = 600
_MOST_FINDINGS = 3


def of(run: Run) -> str:
    record = ReportData.read(run, is_running=False)
    judged, findings = verdict.of(record), record.result.findings
    listed = [one for kind in ("error", "warning") for one in findings if one.severity == kind]
    firsts = {one.code: one for one in reversed(listed)}
    shown = [firsts[code] for code in dict.fromkeys(one.code for one in listed)][:_MOST_FINDINGS]
    headlines = tuple(one.headline for one in shown)
    reasons = [one for one in judged.reasons if not one.startswith(headlines)]
    parts = [f"**{judged.headline}**"]
    # MLflow shows only the first lines until asked, so none is spent on pointing to the next.
    detail = re.sub(r"See [\d,]+ \w+ below\.", "", judged.detail).strip()
    if said := "\n".join(filter(None, [detail, *reasons])):
        parts.append(_block(wording.shown(said, _LONGEST_PART)))
    parts += [_block(_told(one)) for one in shown]
    if len(listed) > len(shown):
        parts.append(f"The artifact report.html has {len(listed) - len(shown):,} more.")
    for purpose, command in commands.of(record):
        if purpose in _COMMANDS:
            parts.append(f"{purpose}:\n\n{_block(wording.shown(command, _LONGEST))}")
    text = ""
    for part in parts:  # one that was cut could leave its block open, or be another command
        if len(text) + len(part) <= _LONGEST:
            text += f"{part}\n\n"
    return text.strip()


def _told(finding: Finding) -> str:
    place = (finding.file or "") + (f":{finding.line}" if finding.line else "")
    first = f"{finding.severity}[{finding.code}] {place}".strip()
    lines = (first, finding.message, finding.fix)
    return "\n".join(wording.shown(one, _LONGEST_PART // 2) for one in lines if one)


def _block(text: str) -> str:
    # MLflow's renderer takes <pre> at the start of a line for HTML even inside a fence.
    text = re.sub(r"(?im)^(?= {0,3}<pre\b)", "    ", text)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
