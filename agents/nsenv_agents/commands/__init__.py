"""Subcommands that the `nsenv` command finds through entry points. They import little."""
