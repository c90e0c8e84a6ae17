"""One module a command. Each holds a function named like the module, and `PANEL`, its heading in
`--help`. Heavy imports go inside the function, so that `--help` stays instant."""
