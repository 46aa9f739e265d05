"""The addresses in annotations. Each query in one runs for every alert at every evaluation, so
they ask only for single series."""


def _own(to: str, then: str, otherwise: str) -> str:
    """docs/dashboards.md says how a rule of the site's, cltrace:own:link, sets an address."""
    found = f"{{{{ with query \"cltrace:own:link{{to='{to}'}}\" }}}}"
    return f"{found}{then}{{{{ else }}}}{otherwise}{{{{ end }}}}"


_URL = '{{ first . | label "url" }}'


def exporter_of(labels: str) -> str:
    """Its --web.external-url; or else its instance, with the usual port if it has none."""
    return (
        "{{ with printf \"last_over_time(cltrace_exporter_link_info{instance=%q, url!=''}[10m])\" "
        f"{labels}.instance | query }}}}{_URL}{{{{ else }}}}http://{{{{ {labels}.instance }}}}"
        f'{{{{ if not (match ":[0-9]+$" {labels}.instance) }}}}:10473{{{{ end }}}}{{{{ end }}}}'
    )


OWN_EXPORTER = exporter_of("$labels")
ANY_EXPORTER = (
    '{{ with query "topk(1, cltrace_exporter_link_info)" }}{{ $any := (first .).Labels }}'
    f"{exporter_of('$any')}{{{{ end }}}}"
)


def runbook(exporter: str, section: str) -> str:
    return f"{_own('runbook', _URL, f'{exporter}/runbook')}#{section}"


def _chosen(prefix: str, names: tuple[str, ...], labels: str = "$labels") -> list[str]:
    return [f"{prefix}{name}={{{{ {labels}.{name} | urlquery }}}}" for name in names]


def listing(page: str, *names: str, labels: str = "$labels") -> str:
    return f"{exporter_of(labels)}/{page}?{'&'.join(_chosen('', names, labels))}"


def incident(labels: str = "$labels") -> str:
    filled = (
        f'{{{{ first . | label "url" | reReplaceAll "[{{]incident[}}]" {labels}.incident '
        f'| reReplaceAll "[{{]instance[}}]" {labels}.instance }}}}'
    )
    return _own("incident", filled, f"{exporter_of(labels)}/incidents/{{{{ {labels}.incident }}}}")


def dashboard(uid: str, *names: str) -> str:
    query = "&".join(("from=now-1h", *_chosen("var-", names)))
    return f"{_own('grafana', _URL, 'http://localhost:3000')}/d/cltrace-{uid}?{query}"
