"""Machine code for int8 products on x86 CPUs without VNNI, compiled by LLVM when first needed.

Such a CPU multiplies 32 bytes in one instruction, which gives 16-bit sums. Libraries spend a second
multiplication on widening each result to 32 bits. This code adds up a whole block in 16 bits and
widens once, wherever the lengths of the two vectors prove that the sum fits (Cauchy-Schwarz).
Elsewhere it widens at every step, so the sums are always exact.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache as memoize
from itertools import product
from typing import Any

from llvmlite import binding, ir

from capcheck.models.int8_levels import BLOCK, CENTRE, TINY, VALUE_LIMIT

# A tile of the result: 12 of the 16 registers.
ROWS, COLUMNS = 6, 16
STEP = 4  # channels in one instruction. The first two go to one 16-bit lane, the rest to another
STEPS = BLOCK // STEP
LINE = STEP * COLUMNS  # bytes: a step's weights, and a line of the CPU's cache
PACKED = (STEPS + 1) * LINE  # a block's weights, and then each lane's negated sum of them

_BYTE, _INT, _INDEX, _FLOAT = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()
_POINTER = ir.PointerType()


class Code:
    """The two functions take addresses and then sizes. Other threads run while they do."""

    def __init__(self) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        binding.initialize_native_asmparser()
        module = ir.Module()
        _write_round(_Writer(module, "round_rows", 5, 2))
        _write_multiply(_Writer(module, "multiply", 9, 3))
        target = binding.Target.from_triple(binding.get_process_triple())
        machine = target.create_target_machine(cpu="haswell", jit=True)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
        self._engine.finalize_object()
        self.round_rows = self._function("round_rows", 5, 2)
        self.multiply = self._function("multiply", 9, 3)

    def _function(self, name: str, addresses: int, sizes: int) -> Any:
        kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * addresses, *[ctypes.c_int64] * sizes)
        return kind(self._engine.get_function_address(name))


def runs_here() -> bool:
    return {"avx2", "fma", "bmi2"} <= _cpu_features()


def suits_this_cpu() -> bool:
    """With VNNI or AVX-512, ONNX Runtime has better instructions to use."""
    return runs_here() and not {"avxvnni", "avx512bw"} & _cpu_features()


@memoize
def _cpu_features() -> set[str]:
    try:
        return {name for name, present in binding.get_host_cpu_features().items() if present}
    except RuntimeError:  # LLVM cannot tell
        return set()


class _Writer(ir.IRBuilder):
    def __init__(self, module: ir.Module, name: str, addresses: int, sizes: int) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_POINTER] * addresses + [_INDEX] * sizes)
        super().__init__(ir.Function(module, kind, name).append_basic_block())

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        """Count from 0. The body runs at least once."""
        before, body = self.block, self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        index = self.phi(_INDEX)
        index.add_incoming(_INDEX(0), before)
        yield index
        index.add_incoming(following := self.add(index, _INDEX(1)), self.block)
        self.cbranch(
            self.icmp_signed("<", following, count), body, end := self.append_basic_block()
        )
        self.position_at_end(end)

    def flat(self, outer: Any, size: Any, inner: Any) -> Any:
        return self.add(self.mul(outer, size), inner)

    def at(self, array: Any, kind: Any, index: Any) -> Any:
        return self.gep(array, [index], source_etype=kind)

    def get(self, array: Any, kind: Any, index: Any) -> Any:
        return self.load(self.at(array, kind, index), typ=kind, align=1)

    def put(self, array: Any, index: Any, value: Any) -> None:
        self.store(value, self.at(array, value.type, index), align=1)

    def pick(self, vector: Any, places: list[int]) -> Any:
        return self.shuffle_vector(vector, vector, ir.VectorType(_INT, len(places))(places))

    def spread(self, value: Any, count: int) -> Any:
        one = self.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _INT(0))
        return self.pick(one, [0] * count)

    def builtin(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        known = self.module.globals.get(f"llvm.{name}")
        return self.call(known or ir.Function(self.module, kind, f"llvm.{name}"), values)


def _write_round(w: _Writer) -> None:
    """Rotate and round each row. `lengths` gets the largest squared length among a tile's lanes."""
    values, rotated, levels, steps, lengths, rows, blocks = w.function.args
    floats, ints = ir.VectorType(_FLOAT, BLOCK), ir.VectorType(_INT, BLOCK)
    # The bits of positive floats sort as the floats do, and a NaN's come last, so it is passed on.
    reach = w.alloca(ints)
    with w.loop(rows) as row:
        w.store(ints(0), reach)
        with w.loop(blocks) as block:
            part = _hadamard(w, w.get(values, floats, w.flat(row, blocks, block)))
            w.put(rotated, block, part)
            size = w.and_(w.bitcast(part, ints), ints(2**31 - 1))
            w.store(w.builtin("smax.v32i32", ints, w.load(reach), size), reach)
        most = w.bitcast(w.builtin("vector.reduce.smax.v32i32", _INT, w.load(reach)), _FLOAT)
        most = w.select(w.fcmp_ordered("<", most, _FLOAT(TINY)), _FLOAT(TINY), most)
        w.put(steps, row, w.fdiv(most, _FLOAT(VALUE_LIMIT)))
        scale = w.spread(w.fdiv(_FLOAT(VALUE_LIMIT), most), BLOCK)
        tile, inside = w.udiv(row, _INDEX(ROWS)), w.urem(row, _INDEX(ROWS))
        with w.loop(blocks) as block:
            place = w.flat(tile, blocks, block)
            unsigned, length = _rounded(w, w.fmul(w.get(rotated, floats, block), scale))
            w.put(levels, w.flat(place, _INDEX(ROWS), inside), unsigned)
            w.put(lengths, place, w.builtin("smax.i32", _INT, w.get(lengths, _INT, place), length))
    w.ret_void()


def _rounded(w: _Writer, part: Any) -> tuple[Any, Any]:
    """A block's unsigned levels, and the squared length of its longer lane."""
    # Added to this number, a float is rounded and has its whole part in its low bits.
    bits = w.bitcast(w.fadd(part, part.type(1.5 * 2**23)), ir.VectorType(_INT, BLOCK))
    whole = w.trunc(bits, ir.VectorType(ir.IntType(16), BLOCK))
    halves = [w.pick(whole, list(range(start, start + 16))) for start in (0, 16)]
    pairs = (w.builtin("x86.avx2.pmadd.wd", ir.VectorType(_INT, 8), one, one) for one in halves)
    sums = w.add(*pairs)
    for apart in (4, 2):
        sums = w.add(sums, w.pick(sums, [at ^ apart for at in range(8)]))
    length = w.builtin("vector.reduce.smax.v2i32", _INT, w.pick(sums, [0, 1]))
    return w.trunc(w.add(whole, whole.type(CENTRE)), ir.VectorType(_BYTE, BLOCK)), length


def _hadamard(w: _Writer, part: Any) -> Any:
    for bit in (1 << power for power in range(BLOCK.bit_length() - 1)):
        signs = part.type([-1.0 if at & bit else 1.0 for at in range(BLOCK)])
        partners = w.pick(part, [at ^ bit for at in range(BLOCK)])
        part = w.builtin("fma.v32f32", part.type, part, signs, partners)
    return w.fmul(part, part.type(BLOCK**-0.5))


def _write_multiply(w: _Writer) -> None:
    """A panel of `COLUMNS` outputs stays in the CPU's cache while all the rows pass it."""
    *arrays, tiles, panels, blocks = w.function.args
    levels, steps, lengths, weights, limits, scales, biases, constants, out = arrays
    floats, ints = ir.VectorType(_FLOAT, COLUMNS), ir.VectorType(_INT, COLUMNS)
    sums = w.alloca(ints, ROWS)
    clobbered = ",".join([*(f"~{{ymm{number}}}" for number in range(16)), "~{memory}"])
    signature = ir.FunctionType(ir.VoidType(), [_POINTER] * 4)
    with w.loop(panels) as panel, w.loop(tiles) as tile:
        for row in range(ROWS):
            w.put(sums, _INDEX(row), ints(0))
        with w.loop(blocks) as block:
            left, right = w.flat(tile, blocks, block), w.flat(panel, blocks, block)
            some = w.at(levels, ir.ArrayType(_BYTE, ROWS * BLOCK), left)
            packed = w.at(weights, ir.ArrayType(_BYTE, PACKED), right)
            operands = some, packed, sums, constants
            fits = w.icmp_signed("<=", w.get(lengths, _INT, left), w.get(limits, _INT, right))
            with w.if_else(fits, likely=True) as branches:
                for branch, narrow in zip(branches, (True, False), strict=True):
                    with branch:
                        w.asm(signature, _block(narrow), "r," * 4 + clobbered, operands, True)
        scale, bias = w.get(scales, floats, panel), w.get(biases, floats, panel)
        for row in map(_INDEX, range(ROWS)):
            place = w.flat(tile, _INDEX(ROWS), row)
            scaled = w.fmul(w.sitofp(w.get(sums, ints, row), floats), scale)
            step = w.spread(w.get(steps, _FLOAT, place), COLUMNS)
            w.put(out, w.flat(place, panels, panel), w.fadd(w.fmul(scaled, step), bias))
    w.ret_void()


def _block(narrow: bool) -> str:
    """Add one block's products to a tile's sums. No register is spare, so this is assembly.

    $0 is the levels, $1 the weights, $2 the sums, and $3 sixteen 1s and sixteen `CENTRE`s.
    Registers 0 to 11 add up, 12 and 13 hold weights, 14 levels and 15 a product.
    """
    cells = list(enumerate(product(range(ROWS), (0, 1))))
    code = []
    # The levels are unsigned, so each sum starts at minus what their centre will add to it. A
    # narrow sum may wrap around on its way, and still ends right.
    for half in (0, 1):
        code += [
            f"vmovdqu {STEPS * LINE + 32 * half}($1), %ymm{half}",
            f"{'vpmullw' if narrow else 'vpmaddwd'} 32($3), %ymm{half}, %ymm{half}",
        ]
    code += [f"vmovdqa %ymm{half}, %ymm{cell}" for cell, (row, half) in cells if row]
    for step in range(STEPS):
        code += [f"vmovdqu {step * LINE + 32 * half}($1), %ymm{12 + half}" for half in (0, 1)]
        for cell, (row, half) in cells:
            if not half:
                code.append(f"vbroadcastss {row * BLOCK + step * STEP}($0), %ymm14")
            code.append(f"vpmaddubsw %ymm{12 + half}, %ymm14, %ymm15")
            if not narrow:
                code.append("vpmaddwd ($3), %ymm15, %ymm15")
            code.append(f"{'vpaddw' if narrow else 'vpaddd'} %ymm15, %ymm{cell}, %ymm{cell}")
    code.append("vmovdqu ($3), %ymm15")
    for cell, _ in cells:
        if narrow:
            code.append(f"vpmaddwd %ymm15, %ymm{cell}, %ymm{cell}")
        code.append(f"vpaddd {32 * cell}($2), %ymm{cell}, %ymm{cell}")
        code.append(f"vmovdqu %ymm{cell}, {32 * cell}($2)")
    return "; ".join(code)
