"""Reading CI logs. Every pattern that knows what a log looks like lives in this package."""
