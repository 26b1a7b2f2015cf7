"""The time of a Python peer's kernels, by PyTorch's profiler. Its calls and the gaps between them are left out."""

from collections.abc import Callable

import torch
from torch.profiler import ProfilerActivity, profile

CALLS = 40


def kernel_time(function: Callable[[], object]) -> float:
    """Microseconds a call."""
    function()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as measured:
        for _ in range(CALLS):
            function()
        torch.cuda.synchronize()
    kernels = [event for event in measured.key_averages() if "memcpy" not in event.key.lower()]
    return float(sum(event.self_device_time_total for event in kernels)) / CALLS
