"""The log and its runners. A service brings decisions and adapters; everything else is here."""
