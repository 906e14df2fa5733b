"""What cimend tells people, in the same words on GitHub, on the pages and in a terminal."""
