"""Samples what a job uses, and judges whether that has stopped growing."""

import contextlib
import os
import re
from pathlib import Path

MIB = 1 << 20

# How far a peak may pass the one before. Checkpoints and compactions make each a sawtooth.
TOLERANCE = 0.05
SLACK = {"memory (MiB)": 6, "disk (MiB)": 6, "file descriptors": 6, "threads": 3}


def sample(pid, data):
    status = Path(f"/proc/{pid}/status").read_text()
    disk = 0
    for folder, _, files in os.walk(data):
        for name in files:
            with contextlib.suppress(FileNotFoundError):
                disk += Path(folder, name).stat().st_size
    return {
        "memory (MiB)": int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024,
        "disk (MiB)": disk / MIB,
        "file descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(re.search(r"Threads:\s*(\d+)", status)[1]),
    }


def peaks(samples, name):
    """In each third of the run. The first is the warm-up."""
    count = len(samples)
    thirds = (samples[count * part // 3 : count * (part + 1) // 3] for part in range(3))
    return [max(one[name] for one in third) for third in thirds]


def growing(samples):
    """The names of what is not level."""

    def grows(name):
        _, middle, last = peaks(samples, name)
        return last > middle * (1 + TOLERANCE) + SLACK[name]

    return [name for name in SLACK if grows(name)]
