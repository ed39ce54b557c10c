"""Compile a kernel that another kernel calls as a part of its caller, and not on its own.

numba would give it a wrapper for Python, optimise it and make machine code of it, and then repeat
the last two inside each caller, at every level of nesting. Here only the kernel that Python calls
is optimised, once, with everything linked in. numba has no option for this, so two of its classes
are extended.
"""

from typing import Any

from numba.core import compiler, types, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher


class Dispatcher(CPUDispatcher):
    """numba's dispatcher for calls from Python, which keeps calls from compiled code apart."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._parts: dict[tuple[Any, ...], Any] = {}

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Type a call from compiled code. A literal argument gets no specialisation of its own."""
        python_signature, args = self.fold_argument_types(args, kws)
        args = tuple(types.unliteral(each) for each in args)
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
        library = _Part(target.codegen(), self.py_func.__qualname__)
        part = compiler.compile_extra(
            self.typingctx, target, self.py_func, args, None, flags, {}, library
        )
        target.insert_user_function(library, part.fndesc, [library])
        return part


class _Part(JITCodeLibrary):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        """Left to the caller."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
