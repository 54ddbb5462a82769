"""Model folders, the runtime that executes them, and the meaning of their outputs."""
