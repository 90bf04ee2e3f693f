"""Review by people: the queue of doubtful options, and the sample that measures the error rate."""
