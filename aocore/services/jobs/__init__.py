"""Long work: the queue, and the workers that run it."""
