"""Takes borrowed resources back for queues under their guarantee."""
