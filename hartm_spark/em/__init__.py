"""Internal: the kernel, the regularizers, the starts and the training of one level."""
