"""Where and how spans or logs are sent."""

from dataclasses import dataclass, field

HTTP, GRPC = "http/protobuf", "grpc"
# As the variables spell them.
TRACES = "TRACES"
LOGS = "LOGS"


@dataclass(frozen=True, repr=False)
class ClientTls:
    """The contents of PEM files. With no authorities, gRPC's own are trusted."""

    authorities: bytes | None
    client_key: bytes | None
    client_certificate: bytes | None


@dataclass(frozen=True)
class GrpcConfig:
    target: str
    tls: ClientTls | None
    gzip: bool
    headers: tuple[tuple[str, str], ...] = field(repr=False)


@dataclass(frozen=True)
class OtlpConfig:
    signal: str
    protocol: str
    endpoint: str | None
    timeout_seconds: float
    queue_size: int
    batch_size: int
    delay_seconds: float
    grpc: GrpcConfig | None  # for HTTP, OpenTelemetry's exporter reads those variables itself
