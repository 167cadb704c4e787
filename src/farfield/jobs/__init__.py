"""Running work in parallel, and knowing when it need not run again."""
