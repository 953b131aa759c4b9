"""Grid -> plan -> workers, and checkpoints. Knows no particular environment, basis or agent."""
