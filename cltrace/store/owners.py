"""Selects stored incidents and hazards by their owner."""

from collections.abc import Mapping

# By filter. `{x}` is the owner's field x, and each `?` the value asked for.
_CONDITIONS = {
    "user": "? IN ({user}, CAST({uid} AS TEXT))",
    # As squeue and sacct print a job: 37, 37.0, 36_2 or 36_2.0.
    "slurm_job": "? IN ({slurm_job}, {slurm_job} || '.' || {slurm_step}, "
    "{slurm_array_task}, {slurm_array_task} || '.' || {slurm_step}) "
    "OR instr({slurm_array_task}, ? || '_') = 1",
    "slurm_step": "? = {slurm_step}",
    "slurm_account": "? = {slurm_account}",
    "namespace": "? = {namespace}",
    "pod": "? IN ({pod}, {pod_uid}, {namespace} || '/' || {pod})",
    "container": "? IN ({container}, {container_id}) OR ? = substr({container_id}, 1, 12) "
    "OR ? = substr({container_id}, 1, 13)",
    "owner": "? IN ({namespace}, {slurm_account})",
}
OWNER_FILTERS = tuple(_CONDITIONS)


class _Fields(dict[str, str]):
    def __init__(self, column: str, path: str) -> None:
        self._column = column
        self._path = path

    def __missing__(self, name: str) -> str:
        return f"json_extract({self._column}, '{self._path}.{name}')"


def of_owner(wanted: Mapping[str, str], column: str, path: str) -> tuple[str, list[str]]:
    """An SQL condition on the owner at `path` in the JSON of `column`, and its parameters."""
    conditions = [f"({_CONDITIONS[name]})".format_map(_Fields(column, path)) for name in wanted]
    values = [value for name, value in wanted.items() for _ in range(_CONDITIONS[name].count("?"))]
    return " AND ".join(conditions).replace("?", "? COLLATE NOCASE") or "TRUE", values
