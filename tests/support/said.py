"""What was said to the user, by code, so that no test depends on the wording."""


def codes(holder):
    return [note.code for note in holder.notes]
