from cltrace.commands.main import main

main(prog_name="cltrace")
