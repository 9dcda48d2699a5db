"""A real Slurm of one node, in a network that has loopback alone. It needs root."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.command import wait_for
from tests.support.namespaces import IP

_PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged")
_DEBIAN_PACKAGES = ("slurmctld", "slurmd", "slurm-client", "munge", "iproute2")

# getaddrinfo finds no address for a machine that has 127.0.0.1 alone.
_START = f"""
set -e
{IP} link set lo up
{IP} address add 127.0.0.2/8 dev lo
mungekey --create --keyfile "$PWD/key"
munged --foreground --force --key-file "$PWD/key" --socket "$PWD/munge" \\
    --pid-file "$PWD/munge.pid" --seed-file "$PWD/seed" >munge.log 2>&1 &
until [ -S munge ]; do kill -0 $!; sleep 0.1; done
slurmctld -D >controller.log 2>&1 &
slurmd -D >node.log 2>&1 &
echo started
read -r _
"""


@dataclass(frozen=True)
class Cluster:
    inside: list[str]  # the words to put before a command

    def __call__(self, *words):
        command = [*self.inside, *words]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    def jobs(self):
        """Each job's state."""
        listed = self("squeue", "--noheader", "--array", "--states=all", "--format=%i %T")
        return dict(line.split() for line in listed.splitlines())


@contextmanager
def one_node(folder, cores):
    """The daemons and their jobs have a PID namespace, which ends with the pipe to its shell."""
    assert os.geteuid() == 0, "Slurm's daemons need root"
    if not all(map(shutil.which, _PROGRAMS)):
        _install()
    folder.mkdir()
    (folder / "slurm.conf").write_text(_config(folder, cores))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # else slurmd looks for systemd
    setting = f"SLURM_CONF={folder / 'slurm.conf'}"
    apart = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["env", setting, *apart, "sh", "-c", _START], cwd=folder, **pipes
    ) as shell:
        assert shell.stdout.readline(), "Slurm did not start"
        cluster = Cluster(["nsenter", f"--target={shell.pid}", "--net", "env", setting])
        try:
            wait_for(lambda: cluster("sinfo", "--noheader", "--format=%t") == "idle", 120)
            yield cluster
        finally:
            for log in sorted(folder.glob("*.log")):
                print(log.name, *log.read_text().splitlines()[-15:], sep="\n")


def _install():
    assert shutil.which("apt-get"), f"install Slurm and MUNGE, for {', '.join(_PROGRAMS)}"
    variables = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for words in (["update"], ["install", "--yes", "--no-install-recommends", *_DEBIAN_PACKAGES]):
        subprocess.run(["apt-get", *words], env=variables, check=True)


def _config(folder, cores):
    """It has no accounting database, like many small clusters."""
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "check",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",  # so the node may claim more cores than it has
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs={cores}",
        "PartitionName": "all Nodes=ALL Default=YES",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())
