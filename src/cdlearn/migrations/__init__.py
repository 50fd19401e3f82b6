"""Old formats, converted as they are loaded. Formats 1 to 3 are those of earlier releases."""
