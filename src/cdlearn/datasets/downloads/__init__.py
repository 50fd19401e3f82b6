"""The files of the public data sets: where they are, and how they are fetched and checked."""
