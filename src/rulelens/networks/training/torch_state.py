"""Torch's process-wide settings, changed for the length of one training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed the generators that initial weights and dropout draw from, and put their states back afterwards."""
    device_type = torch.device(device).type
    if device_type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        device_count = torch.get_device_module(device_type).device_count()
        with torch.random.fork_rng(range(device_count), device_type=device_type):
            torch.manual_seed(seed)
            yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to one thread, with which the weights do not depend on the number of cores."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Gradients die away into subnormal numbers, which are many times slower.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(thread_count)
