"""What crosses the boundary of the core: events, commands, records, reasons and policy."""
