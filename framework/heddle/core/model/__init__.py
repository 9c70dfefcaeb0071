"""The objects that the scheduler keeps: nodes, queues, jobs and timers."""
