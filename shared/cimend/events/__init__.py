"""The events that services exchange, and the values in them."""
