from cltrace_exporter.main import main

main(prog_name="cltrace-exporter")
