"""What two or more services need: events, the bus, the log reader, settings and policy."""
