"""Starts and stops other processes."""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(*arguments, **options):
    """What a new Python process prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def stop_midway(signal, *arguments, delay=0.0, prefix=()):
    """Starts `long_sweep`, and sends it `signal` after its third report."""
    command = [*prefix, sys.executable, "-m", "tests.long_sweep", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        for _ in range(3):
            assert process.stdout.readline(), process.stderr.read()
        time.sleep(delay)
        process.send_signal(signal)
        process.communicate(timeout=120)
    assert process.returncode == -signal
