"""The fork server imports this first. Collecting while it imports would free nothing, and takes seconds."""

import gc

gc.disable()
