"""Compile a kernel that another kernel calls as a part of its caller, and not on its own.

numba would give it a wrapper for Python, optimise it and make machine code of it, and then repeat
the last two inside each caller, at every level of nesting. Here only the kernel that Python calls
is optimised, once, with everything linked in, which halves the first wait. A kernel also leaves the
counting of references to its arguments to its caller. numba has no option for either, so its
private classes are extended. No other module may do that, and this one is imported only under the
versions in `compiling.LINKED_VERSIONS`.
"""

from collections import Counter
from functools import partial
from typing import Any

from llvmlite import binding
from numba.core import compiler, ir, lowering, typed_passes, types, typing
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import register_pass
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys


class Dispatcher(CPUDispatcher):
    """numba's dispatcher for calls from Python, which keeps calls from compiled code apart."""

    def __init__(self, function: Any, style: str, options: dict[str, Any]) -> None:
        self._is_compact = style == "compact"
        self._parts: dict[tuple[Any, ...], Any] = {}
        options = options | {"nopython": True, "no_cfunc_wrapper": True}
        options["_nrt"] = style != "inlined"  # without it, passing an array counts no references
        pipeline: Any = partial(_WholeCompiler, is_compact=self._is_compact)
        super().__init__(function, targetoptions=options, pipeline_class=pipeline)

    def enable_caching(self) -> None:
        self._cache = _QuickCache(self.py_func)

    def _compilation_chain_init_hook(self) -> None:
        """Our kernels need no other package's extensions, and the search for them takes 25 ms."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Type a call from compiled code. A literal argument gets no specialisation of its own."""
        python_signature, args = self.fold_argument_types(args, kws)
        args = tuple(types.unliteral(argument) for argument in args)
        if args not in self._parts:
            self._parts[args] = self._compile_part(args)
        name, signatures = self.py_func.__name__, [self._parts[args].signature]
        return typing.make_concrete_template(name, name, signatures), python_signature, args, {}

    def get_overload(self, sig: Any) -> Any:
        """The key under which a caller finds the code."""
        return self._parts[tuple(sig)].library

    def _compile_part(self, args: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        options = self.targetoptions | {"no_cpython_wrapper": True}
        self.targetdescr.options.parse_as_flags(flags, options)
        flags.no_compile = True
        target: Any = self.targetctx
        library = _Part(target.codegen(), self.py_func.__qualname__, self._is_compact)
        part = compiler.compile_extra(
            self.typingctx, target, self.py_func, args, None, flags, {}, library, _Compiler
        )
        returned = target.data_model_manager[part.signature.return_type]
        if not flags.nrt and returned.contains_nrt_meminfo():  # its caller would free the array
            raise TypeError(f"`{self.py_func.__name__}` returns an array, so it cannot be inlined.")
        target.insert_user_function(library, part.fndesc, [library])
        return part


class _QuickCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first load all that it needs to compile, which takes a fifth of a second.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Borrower(lowering.Lower):
    """Counts no references to a kernel's arguments, their fields or views of them.

    The caller holds those until the kernel returns. numba would count every array of every tuple
    in each call, which takes about a fifth of a sampler's time on a small table.
    """

    def init(self) -> None:
        super().init()
        self._uncounted = self.context.subtarget(enable_nrt=False)
        steps = [step for block in self.blocks.values() for step in block.find_insts(ir.Assign)]
        assignments = Counter(step.target.name for step in steps)
        self._borrowed: set[str] = set()
        for step in steps:
            if assignments[step.target.name] == 1 and self._is_borrowed(step.value):
                self._borrowed.add(step.target.name)
                if isinstance(step.value, ir.Arg):  # then it needs no copy on the stack either
                    self._singly_assigned_vars.add(step.target.name)

    def _is_borrowed(self, value: Any) -> bool:
        match value:
            case ir.Arg():
                return not self.func_ir.func_id.is_generator  # which outlives its call
            case ir.Var(name=name):
                return name in self._borrowed
            case ir.Expr(op="getattr") if value.value.name in self._borrowed:
                return value.attr in getattr(self.typeof(value.value.name), "fields", ())
            case ir.Expr(op="getitem" | "static_getitem") if value.value.name in self._borrowed:
                return self._gives_a_view(self.fndesc.calltypes[value])
        return False

    @staticmethod
    def _gives_a_view(indexing: Any) -> bool:
        if indexing is None or not isinstance(indexing.args[0], types.Array):
            return False
        index = indexing.args[1]
        axes = index if isinstance(index, types.Tuple | types.UniTuple) else [index]
        return all(isinstance(axis, types.Integer | types.SliceType) for axis in axes)

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Del) and inst.value in self._borrowed:
            return
        counting = self.context
        if isinstance(inst, ir.Assign) and inst.target.name in self._borrowed:
            self.context = self._uncounted
        super().lower_inst(inst)
        self.context = counting


@register_pass(mutates_CFG=True, analysis_only=False)
class _Borrowing(typed_passes.NativeLowering):
    _name = "borrowing_lowering"
    lowering_class = _Borrower


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Borrowing if stage is typed_passes.NativeLowering else stage, description)
            for stage, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _WholeCompiler(_Compiler):
    def __init__(self, *args: Any, is_compact: bool) -> None:
        super().__init__(*args)
        self.state.library = _Whole(self.state.targetctx.codegen(), "kernel", is_compact)
        self.state.library.enable_object_caching()


class _Library(JITCodeLibrary):
    def __init__(self, codegen: Any, name: str, is_compact: bool) -> None:
        super().__init__(codegen, name)
        self._is_compact = is_compact

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if self._is_compact and not function.is_declaration:
                function.attributes.add("optsize")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, module: Any) -> None:
        """Lightly, since all of it is optimised in full once it is linked."""
        codegen: Any = self.codegen
        module.data_layout = str(codegen.target_data)
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = codegen._function_pass_manager(opt=1)  # noqa: SLF001
                manager.run(function, builder)


class _Whole(_Library):
    """Code that Python calls, and that is never linked into other code."""

    def serialize_using_object_code(self) -> Any:
        """So the cache needs only the names of its functions, and not their slowly read bitcode."""
        names = [function.name for function in self.get_defined_functions()]
        stubs = binding.parse_assembly("".join(f'@"{name}" = global i8 0\n' for name in names))
        return self.name, "object", (self._get_compiled_object(), stubs.as_bitcode())


class _Part(_Library):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        """Left to the caller."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
