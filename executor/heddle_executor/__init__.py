"""Runs Heddle's tasks on a Mesos agent.

One process (`executor`) talks to the agent. For each task it forks a `keeper`, which runs the task's steps and outlives
every process that they start. If the tasks have files, it first forks a `fetcher` to get them.

It needs only Python 3.9 and its standard library. It starts once for each task, so it does without the modules that
are slow to import: typing, dataclasses, subprocess, threading and http. Only the fetcher's process loads those.
"""
