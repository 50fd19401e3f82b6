"""One reader for each kind of file. Each returns a `FileTable`, and none unpickles anything."""
