"""What `opentelemetry-instrument` finds under the `opentelemetry_instrumentor` entry point."""

import cltrace


class Instrumentor:
    """Has the methods of OpenTelemetry's `BaseInstrumentor`, without needing its package."""

    def instrumentation_dependencies(self) -> tuple[str, ...]:
        """None: the shim waits for pyopencl to be imported, and checks the version itself."""
        return ()

    def instrument(self, **_: object) -> None:
        cltrace.install()

    def uninstrument(self, **_: object) -> None:
        cltrace.uninstall()
