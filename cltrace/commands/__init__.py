"""One module per subcommand: arguments in, exit status out. Private."""
