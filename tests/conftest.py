import signal

# A background job starts with Ctrl-C ignored, and would pass that on to the tests that send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
