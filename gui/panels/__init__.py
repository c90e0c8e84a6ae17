"""One module a panel. A panel reads its fields, calls what the command line calls, and shows
what comes back."""
