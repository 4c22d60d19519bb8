"""Record a tensor function once, then repeat its kernels on the same memory.

On networks this small, Python, autograd and allocation cost several times the arithmetic.
A tape keeps the arithmetic alone, derivatives included, and needs no compiler.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

_ARITHMETIC = {"add", "sub", "mul", "div"}
_READS_ONLY_THE_SHAPE = {"ones_like", "zeros_like", "empty_like", "new_zeros", "new_ones"}


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)


def _memory(value: Any) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in _tensors(value) if tensor.numel()}


def _detached(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_detached(item) for item in value]
    return value.detach() if isinstance(value, Tensor) else value


@dataclass
class _Call:
    operator: Any
    args: list[Any]
    kwargs: dict[str, Any]
    result: Any
    sole_writer: bool = True

    @property
    def name(self) -> str:
        return str(self.operator.overloadpacket.__name__)

    @property
    def in_place(self) -> bool:
        return bool(self.operator._schema.is_mutable)

    @property
    def fills_a_part(self) -> bool:
        """Whether its result is zeros around its argument; the zeros need no repeating."""
        return self.sole_writer and self.name in ("slice_backward", "select_backward")

    @property
    def steers_python(self) -> bool:
        """Whether the values that it reads decide a branch or a shape."""
        if self.name == "index":
            return any(index.dtype == torch.bool for index in _tensors(self.args[1]))
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        return not tags.isdisjoint(self.operator.tags)

    @property
    def reads(self) -> set[int]:
        if self.name in _READS_ONLY_THE_SHAPE:
            return set()
        return _memory([self.args, list(self.kwargs.values())])

    @property
    def writes(self) -> set[int]:
        """Empty for a view, which needs no repeating: its base stays where it is."""
        return _memory(self.result) if self.in_place else _memory(self.result) - self.reads


def _recorded(function: Callable[[], Sequence[Tensor]]) -> tuple[list[_Call], list[Tensor]]:
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(
            self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
        ) -> Any:
            result = func(*args, **(kwargs or {}))
            # Detached now, because a later in-place transpose or squeeze may reshape the original.
            calls.append(_Call(func, _detached(args), kwargs or {}, _detached(result)))
            return result

    with Recorder():
        outputs = function()
    return calls, [output.detach() for output in outputs]


def _needed(
    calls: list[_Call], inputs: Iterable[Tensor], outputs: Sequence[Tensor]
) -> list[_Call] | None:
    """The calls that depend on an input and feed an output; None if they cannot be repeated."""
    calls = [call for call in calls if torch.Tag.inplace_view not in call.operator.tags]
    writers = Counter(address for call in calls for address in call.writes)
    varying = _memory(list(inputs)) | {address for address, count in writers.items() if count > 1}
    created = {address for call in calls if not call.in_place for address in call.writes}
    changing = []
    for call in calls:
        if not call.writes <= created:  # a replay would add to its own earlier result
            return None
        if torch.Tag.nondeterministic_seeded in call.operator.tags:
            return None
        if (call.reads | call.writes) & varying:
            if call.steers_python:
                return None
            varying |= call.writes
            call.sole_writer = all(writers[address] == 1 for address in call.writes)
            changing.append(call)
    wanted, needed = _memory(outputs), []
    for call in reversed(changing):
        if call.writes & wanted and not call.name.startswith("empty"):
            wanted |= call.reads
            needed.append(call)
    return needed[::-1]


def _reuse_memory(calls: list[_Call], outputs: Sequence[Tensor]) -> None:
    """Give each result the memory of one that is no longer read, and is still in the cache."""
    last_read = {address: index for index, call in enumerate(calls) for address in call.reads}
    kept = _memory(outputs)
    moved: dict[int, torch.UntypedStorage] = {}
    free: dict[tuple[Any, int], list[torch.UntypedStorage]] = defaultdict(list)

    def relocated(value: Any) -> Any:
        if isinstance(value, list):
            return [relocated(item) for item in value]
        if not isinstance(value, Tensor) or value.untyped_storage().data_ptr() not in moved:
            return value
        storage = moved[value.untyped_storage().data_ptr()]
        return value.new_empty(0).set_(storage, value.storage_offset(), value.shape, value.stride())

    for index, call in enumerate(calls):
        reads, writes = call.reads, call.writes
        if call.sole_writer and not call.fills_a_part and isinstance(call.result, Tensor):
            storage = call.result.untyped_storage()
            if not call.in_place and writes.isdisjoint(kept):
                spare = free[storage.device, storage.nbytes()]
                moved[storage.data_ptr()] = spare.pop() if spare else storage
        call.args, call.result = relocated(call.args), relocated(call.result)
        call.kwargs = {key: relocated(value) for key, value in call.kwargs.items()}
        for address in reads & moved.keys():
            if last_read[address] == index:
                free[moved[address].device, moved[address].nbytes()].append(moved[address])


def _bind(call: _Call) -> Callable[[], Any]:
    """The cheapest callable that redoes `call` into its recorded result."""
    args, kwargs, result = call.args, call.kwargs, call.result
    if call.in_place:
        return partial(call.operator, *args, **kwargs)
    if call.fills_a_part:
        part = getattr(torch.ops.aten, call.name.removesuffix("_backward"))(result, *args[2:])
        return partial(part.copy_, args[0])
    if isinstance(result, Tensor):
        if call.name in _ARITHMETIC and isinstance(args[1], int | float):
            args = [args[0], result.new_tensor(args[1]), *args[2:]]  # or it is converted each time
        if call.name in ("clone", "_to_copy"):
            return partial(result.copy_, args[0])
        direct = _direct(call, args)
        if direct is not None:
            return direct
    targets = list(_tensors(result))

    def compute_and_copy() -> None:
        for target, value in zip(targets, _tensors(call.operator(*args, **kwargs)), strict=True):
            target.copy_(value)

    return compute_and_copy


def _direct(call: _Call, args: list[Any]) -> Callable[[], Any] | None:
    """A form of the operator that writes straight into the result, if there is one."""
    packet = call.operator.overloadpacket
    forms = [(getattr(torch, call.name, None), "out"), (packet, "grad_input"), (packet, "out")]
    for function, keyword in forms:
        if function is None:
            continue
        try:
            function(*args, **call.kwargs, **{keyword: torch.empty_like(call.result)})
        except (TypeError, RuntimeError, IndexError):
            continue
        return partial(function, *args, **call.kwargs, **{keyword: call.result})
    return None


class Tape:
    """`function()`, repeated for whatever the tensors `inputs` hold at the time.

    Every other tensor that the function reads is taken as constant. Each call overwrites the
    outputs of the one before. A function that branches on its data or draws random numbers
    cannot be replayed, and is simply called again. What happens outside torch is frozen at its
    first value without any sign, so a user's code must never be taped.
    """

    def __init__(self, function: Callable[[], Sequence[Tensor]], inputs: Iterable[Tensor]) -> None:
        self._function, self._replayable = function, False
        self._kernels: list[Callable[[], Any]] = []
        # Recording needs torch's private API. Where that has changed, autograd does the work.
        with suppress(ImportError, AttributeError, TypeError, NotImplementedError):
            recorded, self._outputs = _recorded(function)
            if (calls := _needed(recorded, inputs, self._outputs)) is not None:
                _reuse_memory(calls, self._outputs)
                self._kernels, self._replayable = [*map(_bind, calls)], True

    def __len__(self) -> int:
        return len(self._kernels)

    def __call__(self) -> list[Tensor]:
        if not self._replayable:
            return [output.detach() for output in self._function()]
        with torch.inference_mode():
            for kernel in self._kernels:
                kernel()
        return self._outputs
