"""Loaded by every Python under `cltrace run`, which puts this folder on PYTHONPATH.

That Python may be of any age and may lack cltrace, so this file keeps to old syntax, and makes
the one package importable without the folder around it.

The program did not ask for this code, so it bears names like those of Python's own frozen modules,
which coverage tools pass over.
"""

if True:  # pragma: no cover  (coverage.py can start before this file has changed its name)
    import os
    import sys

    TYPE_CHECKING = False
    if TYPE_CHECKING:
        from typing import Any  # noqa: F401

    _HERE = os.path.dirname(os.path.abspath(__file__))
    _PACKAGE = os.path.dirname(os.path.dirname(_HERE))

    def _say(message):
        # type: (str) -> None
        try:
            import runpy

            stderr = runpy.run_path(os.path.join(_PACKAGE, "attach", "stderr.py"))
            stderr["write"]("cltrace: " + message + "; this runs untraced\n")
        except Exception:
            pass

    class _TooOldNotice:
        def find_spec(self, name, path=None, target=None):
            # type: (str, object, object) -> None
            if name == "pyopencl" and not hasattr(self, "said"):
                self.said = True
                _say("tracing needs Python 3.10 or newer")

    def _add_finder():
        # type: () -> None
        # importlib.machinery has the same, but would import more at every start.
        import _imp
        from _frozen_importlib_external import PathFinder, SourceFileLoader

        rename = _imp._fix_co_filename  # type: ignore[attr-defined]

        class Loader(SourceFileLoader):
            def get_code(self, fullname):
                # type: (str) -> Any
                code = super().get_code(fullname)  # type: Any
                rename(code, "<frozen " + fullname + ">")
                return code

        def is_for_tracing(name):
            # type: (str) -> bool
            if name.partition(".")[0] != "cltrace":
                return False
            if name == "cltrace" or name.startswith("cltrace.attach"):
                return True
            # What those import as they load, but not what a call such as `cltrace.read` imports.
            importer = sys._getframe(2)  # type: Any
            while importer and importer.f_code.co_filename.startswith("<frozen importlib"):
                importer = importer.f_back
            if not importer or importer.f_code.co_name != "<module>":
                return False
            return bool(importer.f_code.co_filename.startswith("<frozen cltrace"))

        class Finder:
            def find_spec(self, name, path=None, target=None):
                # type: (str, Any, object) -> Any
                if not is_for_tracing(name):
                    return None
                # The application's own cltrace comes first, but not a mere folder of that name.
                spec = PathFinder.find_spec(name, path)  # type: Any
                if name == "cltrace" and not (spec and spec.origin):
                    spec = PathFinder.find_spec(name, [os.path.dirname(_PACKAGE)])
                if spec and type(spec.loader) is SourceFileLoader:
                    spec.loader = Loader(name, spec.origin)
                return spec

        rename(sys._getframe().f_code, "<frozen cltrace.shim>")
        sys.meta_path.insert(0, Finder())

    def _start_tracing():
        # type: () -> None
        # The cltrace that this Python imports may be another copy, and brings its own recorder.
        layers = os.environ.get("OPENCL_LAYERS", "").split(":")
        others = [each for each in layers if os.path.basename(each) != "libcltrace.so"]
        if others != layers:
            os.environ["OPENCL_LAYERS"] = ":".join(others)
        if sys.version_info[:2] < (3, 10):
            if sys.version_info[0] > 2:
                sys.meta_path.insert(0, _TooOldNotice())
            return
        try:
            _add_finder()
            import cltrace

            cltrace.install()
        except Exception as error:
            _say("cannot start (" + repr(error) + ")")

    def _hand_over_to_the_users_own():
        # type: () -> None
        if getattr(sys.modules.get("sitecustomize"), "__dict__", None) is not globals():
            return  # it was the user's own that ran this file
        ours = sys.modules.pop("sitecustomize")
        try:
            __import__("sitecustomize")
        except ImportError as error:
            if getattr(error, "name", "sitecustomize") != "sitecustomize":
                raise
        finally:
            sys.modules.setdefault("sitecustomize", ours)

    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    _start_tracing()
    _hand_over_to_the_users_own()
