"""Choosing a device, and making its arithmetic repeatable."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch


def available(wanted: str) -> tuple[str, int]:
    """Return the kind of device and how many cards it has. MPS is taken only when asked for."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if wanted == "auto":
        kind = "cuda" if counts["cuda"] else "cpu"
        return kind, counts.get(kind, 0)
    present = [kind for kind, count in counts.items() if count] + ["cpu"]
    if wanted not in present:
        raise ValueError(
            f"device is {wanted}, but torch {torch.__version__} finds no such device here. Use "
            f"{' or '.join(present)}, or check the driver and the build of torch"
        )
    return wanted, counts.get(wanted, 0)


def usable(wanted: str, worker: int | None = None) -> tuple[str, list[int], str]:
    """Return the kind of device, its cards that can run a kernel, and a note on any that cannot.

    torch counts a card even if it is full, the driver is too old, or the build has no code for it.
    Trying a card takes some of its memory for good. So a search for one ``worker`` starts at that
    worker's own card, and stops at the first that works.
    """
    kind, count = available(wanted)
    cards = []
    faults = []
    for turn in range(count):
        card = (turn + (worker or 0)) % count
        try:
            _try_a_kernel(torch.device(kind, card))
            cards.append(card)
            if worker is not None:
                break
        except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
            cause = str(error).strip().partition("\n")[0]
            faults.append(f"{kind}:{card} ({cause})")
    if not faults:
        return kind, cards, ""
    fault = f"torch {torch.__version__} cannot run a kernel on {', '.join(faults)}"
    if cards:
        return kind, cards, f"Leaving out {len(faults)} of {count} cards, because {fault}."
    remedy = "update the driver, or install a build of torch that supports the card"
    if "out of memory" in fault:
        remedy = "free the card's memory"
    if wanted != "auto":
        raise ValueError(f"device is {wanted}, but {fault}. Use cpu, or {remedy}")
    return "cpu", [], f"Using the CPU, because {fault}. To use the card, {remedy}."


@cache
def _own_card(worker: int) -> int:
    _, (card,), _ = usable("cuda", worker)
    return card


def _try_a_kernel(device: torch.device) -> None:
    ones = torch.ones(8, 8, device=device)
    (ones @ ones).relu().sum().item()


@contextmanager
def using(kind: str, worker: int = 0, cards: Sequence[int] = ()) -> Iterator[torch.device]:
    """Yield this worker's device, set for one thread and for true float32.

    TF32 is off because training stops at a loss of 5e-5. Workers take the given cards in turn.
    With none given, each finds a card for itself, and keeps to it.
    """
    kind, _ = available(kind)
    device = torch.device(kind)
    if kind == "cuda":
        card = cards[worker % len(cards)] if cards else _own_card(worker)
        device = torch.device(kind, card)
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # tiny gradients near convergence are otherwise very slow
    try:
        yield device
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
