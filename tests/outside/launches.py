"""Comparing the launches that cltrace lists with those that really happened."""

from collections import Counter
from pathlib import Path
from typing import Any

Call = dict[str, Any]


def miscounts(witnessed: Counter[str], launches: list[Call]) -> list[str]:
    seen = Counter(launch["kernel"] for launch in launches)
    return [
        f"{kernel}: launched {witnessed[kernel]} times, seen {seen[kernel]} times"
        for kernel in witnessed | seen
        if witnessed[kernel] != seen[kernel]
    ]


def wrong_sites(launches: list[Call], program: Path, library: str | None) -> list[str]:
    """`user_site` must be the lines that end in `# launches`. `site` must be within the library,
    or the same line if the library has no Python."""
    lines = enumerate(program.read_text().splitlines(), start=1)
    marked = {f"{program}:{number}" for number, line in lines if line.endswith("# launches")}
    placed = [launch for launch in launches if launch["site"]]
    user_sites = {str(launch["user_site"]) for launch in placed}
    home = f"/site-packages/{library}/" if library else str(program)
    sites = {launch["site"] for launch in placed}
    problems = (
        [f"user_site {site} launches nothing" for site in user_sites - marked]
        + [f"no launch has user_site {site}" for site in marked - user_sites]
        + [f"site {site} is not in {library or program.name}" for site in sites if home not in site]
    )
    if len(placed) < len(launches):
        problems.append(f"only {len(placed)} of {len(launches)} launches have a Python line")
    return sorted(problems)
