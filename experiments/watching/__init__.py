"""`watch`: a run or an arm, live in the browser. Start reading at `server.py`."""
