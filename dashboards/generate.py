"""Rewrites every generated file: `python -m dashboards.generate`."""

from pathlib import Path

from dashboards import layout, reference, rules, runbook
from dashboards.boards import fleet, jobs, resets, sizes

FOLDER = Path(__file__).resolve().parent
BOARDS = (fleet.BOARD, sizes.BOARD, resets.BOARD, jobs.BOARD)


def generated_files() -> dict[Path, str]:
    metrics_page = FOLDER.parent / "docs/metrics.md"
    return {
        **{FOLDER / f"grafana/json/{board.uid}.json": layout.to_json(board) for board in BOARDS},
        FOLDER / "prometheus/rules/alerts.yml": rules.rule_file(),
        FOLDER.parent / "cltrace/reporters/html/templates/runbook.html": runbook.template(
            (FOLDER.parent / "docs/runbook.md").read_text()
        ),
        metrics_page: reference.with_current_lists(metrics_page.read_text()),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
        print(path.relative_to(FOLDER.parent))
