from oarlock.protocol import events


def test_half_a_line_from_a_kill_costs_no_other_event(tmp_path):
    log = tmp_path / "events.jsonl"
    events.append(log, events.stamped({"type": "one", "text": "声音\udcff"}))
    with log.open("ab") as stream:
        stream.write(b'{"version": 1, "ty')
    ((first, offset),) = events.read(log)
    events.append(log, events.stamped({"type": "two"}))
    assert (first["text"], first["version"]) == ("声音\udcff", 1)
    assert [event["type"] for event, _ in events.read(log, offset)] == ["two"]


def test_reading_backwards_gives_the_same_events(tmp_path):
    log = tmp_path / "events.jsonl"
    lines = [events.encode({"type": "x", "text": "é" * n}) for n in (1, 9000, *range(300), 40_000)]
    log.write_bytes(b"".join([*lines[:50], b'{"half\n', *lines[50:], b'{"type": "unfinished"}']))
    forwards = [event for event, _ in events.read(log)]
    assert len(forwards) == len(lines)
    assert list(events.read_backwards(log)) == forwards[::-1]
