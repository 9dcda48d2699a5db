"""The HTTP server of `oarlock serve`.

A request goes from `app.py` through `access.py`, `admission.py` and `payloads.py` to
`scheduler.py`, which gives it to one of two lanes. Each lane batches requests for its own worker.
"""
