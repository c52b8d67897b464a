"""A turn that an outside agent takes: its calls pass our gate, and what it does enters our journal."""
