"""One adapter per agent CLI, their normalized events and the model relay."""
