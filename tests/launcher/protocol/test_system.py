import pytest

from oarlock.protocol import system

V1 = {
    "proc/self/cgroup": "5:cpu:/\n4:memory:/box/job\n0::/",
    "sys/fs/cgroup/memory/box/job/memory.stat": "total_inactive_file 100",
    "sys/fs/cgroup/memory/box/job/memory.limit_in_bytes": "9223372036854771712",
    "sys/fs/cgroup/memory/box/job/memory.usage_in_bytes": "600",
    "sys/fs/cgroup/memory/box/job/memory.oom_control": "oom_kill_disable 0\noom_kill 2",
    "sys/fs/cgroup/memory/box/memory.stat": "inactive_file 0\ntotal_inactive_file 100",
    "sys/fs/cgroup/memory/box/memory.limit_in_bytes": "1000",
    "sys/fs/cgroup/memory/box/memory.usage_in_bytes": "600",
}
V2 = {  # inside a container, whose own group is mounted as the top one
    "proc/self/cgroup": "0::/elsewhere",
    "sys/fs/cgroup/memory.stat": "inactive_file 60\nactive_file 40",
    "sys/fs/cgroup/memory.max": "1000\n",
    "sys/fs/cgroup/memory.current": "600\n",
    "sys/fs/cgroup/memory.events": "oom 3\noom_kill 2",
}


@pytest.mark.parametrize(
    ("files", "room", "kills"),
    [
        (V1, 500, 2),
        (V2, 500, 2),
        ({**V2, "sys/fs/cgroup/memory.max": "max"}, 8192, 2),
        ({}, 8192, 7),
    ],
)
def test_memory_is_that_of_the_tightest_group(tmp_path, files, room, kills):
    machine = {"proc/meminfo": "MemFree: 1 kB\nMemAvailable:   8 kB", "proc/vmstat": "oom_kill 7"}
    for name, text in (machine | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (system.available_memory(tmp_path), system.kills_for_memory(tmp_path)) == (room, kills)
