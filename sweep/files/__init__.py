"""From bytes to a frame of cells, and back. Nothing here decides what a column means."""
