"""What Mesos reports, and how the core answers it."""
