"""The command line: argument parsing and progress bars, with no logic of its own."""
