"""The OTLP backend, for one signal and one thread: how much it accepted, and why not all."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import structlog
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from cltrace.errors import CltraceError
from cltrace.recording.model import Identity
from cltrace.text import printable
from cltrace_exporter.spans.config import OtlpConfig

# By the owner's field. The semantic conventions have nothing for Slurm.
_POD_KEYS = {
    "namespace": "k8s.namespace.name",
    "pod": "k8s.pod.name",
    "pod_uid": "k8s.pod.uid",
    "container": "k8s.container.name",
    "container_id": "container.id",
}
_OWNER_KEYS = {
    "user": "process.owner",
    "uid": "process.real_user.id",
    "slurm_job": "slurm.job.id",
    "slurm_step": "slurm.step.id",
    "slurm_array_task": "slurm.array_task.id",
    "slurm_account": "slurm.account",
    **_POD_KEYS,
}
# Of HTTP, and of gRPC as the SDK logs them.
_BAD_DATA_STATUSES = (400, 413)
_BAD_DATA_WORDS = ("INVALID_ARGUMENT", "larger than max")


@dataclass(frozen=True)
class Answer:
    accepted: int
    problem: str | None = None
    is_partial: bool = False  # the request arrived, and must not be sent again
    is_bad_data: bool = False


class _SdkLog(logging.Handler):
    """Takes the SDK's log, which would otherwise put plain lines on stderr at every retry."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._of_thread = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        # Its complaint about a header quotes the header.
        is_secret = record.name == "opentelemetry.util.re"
        text = "a header is malformed; URL-encode it" if is_secret else record.getMessage()
        vars(self._of_thread).setdefault("first", text[:300])

    def take_first(self) -> str | None:
        first: str | None = vars(self._of_thread).pop("first", None)
        return first


_sdk_log = _SdkLog()


class Backend:
    def __init__(self, config: OtlpConfig) -> None:
        self._status = self._rejected = 0
        logger = logging.getLogger("opentelemetry")
        logger.handlers, logger.propagate = [_sdk_log], False
        try:
            self._defaults, self._overrides = Resource.create(), OTELResourceDetector().detect()
            self._exporter = self._exporter_for(config)
        except ImportError as error:
            raise CltraceError(
                f"the OTLP exporter cannot be imported ({error}); install 'cltrace[otlp]'"
            ) from error
        except Exception as error:  # the SDK's many variables fail in as many ways
            raise CltraceError(f"OpenTelemetry refuses its OTEL_* variables ({error})") from error
        if problem := _sdk_log.take_first():
            log = structlog.get_logger()
            log.warning("an OTEL_* variable is ignored", problem=printable(problem))

    def _exporter_for(self, config: OtlpConfig) -> Any:
        """Only the protocol in use is imported: gRPC is large."""
        if config.grpc is not None:
            from cltrace_exporter.spans import over_grpc

            return over_grpc.exporter(config.signal, config.grpc, config.timeout_seconds)
        from cltrace_exporter.spans import over_http

        return over_http.exporter(config, self._note_answer)

    def _note_answer(self, status: int, rejected: int) -> None:
        self._status = status
        self._rejected = rejected

    def own_resource(self, node: str) -> Resource:
        described = Resource({"service.name": "cltrace-exporter", "host.name": node})
        return self._defaults.merge(described).merge(self._overrides)

    def resource(self, recording: str, process: Identity) -> Resource:
        own = {
            "service.name": process.app,
            "service.instance.id": recording,
            "host.name": process.host,
            "cltrace.app": process.app,
        }
        described = Resource({**own, "process.pid": process.pid % 2**63})
        merged = self._defaults.merge(described).merge(self._overrides)
        attributes = dict(merged.attributes)
        if process.owner.pod:  # the exporter's variables would describe the exporter's pod
            attributes = {k: v for k, v in attributes.items() if k not in _POD_KEYS.values()}
            attributes |= {"k8s.node.name": process.node} if process.node else {}
        owner = {key: getattr(process.owner, name) for name, key in _OWNER_KEYS.items()}
        known = {key: value for key, value in owner.items() if value is not None}
        return Resource(attributes | known, merged.schema_url)

    def export(self, items: Sequence[Any]) -> Answer:
        self._note_answer(0, 0)
        has_failed = self._exporter.export(items).name != "SUCCESS"
        said = _sdk_log.take_first()
        if has_failed or self._status >= 300:
            problem = said or (f"HTTP status {self._status}" if self._status else "it failed")
            is_bad = self._status in _BAD_DATA_STATUSES or any(
                x in problem for x in _BAD_DATA_WORDS
            )
            return Answer(0, problem, is_bad_data=is_bad)
        if self._rejected > 0:
            accepted = max(0, len(items) - self._rejected)
            return Answer(accepted, "the backend rejected some of it", is_partial=True)
        return Answer(len(items))

    def close(self) -> None:
        self._exporter.shutdown()
