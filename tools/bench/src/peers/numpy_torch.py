"""Times NumPy and PyTorch for numpy-torch.ts: one line of JSON in, one line out."""

import hashlib
import json
import sys
import time

import numpy as np
import torch

torch.set_num_threads(int(sys.argv[1]))
contestants = {}


def load(path, dtype, shapes, axis):
    with open(path, "rb") as file:
        arrays = [np.fromfile(file, dtype, np.prod(shape)).reshape(shape) for shape in shapes]
    tensors = [torch.from_numpy(array) for array in arrays]
    out = np.concatenate(arrays, axis)
    torch_out = torch.from_numpy(np.ones_like(out))
    out.fill(1)
    contestants.update(
        {
            "NumPy": lambda: np.concatenate(arrays, axis),
            "NumPy, out": lambda: np.concatenate(arrays, axis, out=out),
            "PyTorch": lambda: torch.cat(tensors, axis),
            "PyTorch, out": lambda: torch.cat(tensors, axis, out=torch_out),
        }
    )


def digest(name):
    return hashlib.sha256(np.asarray(contestants[name]()).tobytes()).hexdigest()


def milliseconds(name, calls):
    work = contestants[name]
    start = time.perf_counter()
    for _ in range(calls):
        # Kept until the clock has stopped, since JavaScript does not pay for freeing either.
        _result = work()
    return 1000 * (time.perf_counter() - start)


def versions():
    return f"NumPy {np.__version__}, PyTorch {torch.__version__}"


COMMANDS = {command.__name__: command for command in (load, digest, milliseconds, versions)}

for line in sys.stdin:
    command, *arguments = json.loads(line)
    print(json.dumps(COMMANDS[command](*arguments)), flush=True)
