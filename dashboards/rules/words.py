"""The phrases that several alerts have."""

ON_DEVICE = "on {{ $labels.instance }} {{ $labels.device }}"
APP = "{{ $labels.app }}{{ with $labels.owner }} of {{ . }}{{ end }}"
IN_APP = f"in {APP} {ON_DEVICE}"


def launch(labels: str = "$labels") -> str:
    return (
        f"{{{{ with {labels}.kernel }}}}, in kernel {{{{ . }}}}{{{{ end }}}}"
        f"{{{{ with {labels}.size }}}}, at {{{{ . }}}}{{{{ end }}}}"
    )


def verdict(labels: str = "$labels") -> str:
    return (
        f"{{{{ {labels}.cause }}}} ({{{{ {labels}.confidence }}}}){launch(labels)}"
        f"{{{{ with {labels}.xid }}}}; Xid {{{{ . }}}}{{{{ end }}}}."
    )
