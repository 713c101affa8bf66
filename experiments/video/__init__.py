"""`record`: episodes as MP4 or GIF."""
