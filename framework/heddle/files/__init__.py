"""Jobs' files and tasks' outputs: where their content is kept, who may move it, and when it is removed."""
