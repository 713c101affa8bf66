"""`train` and `resume`. Start reading at `loop.py`."""
