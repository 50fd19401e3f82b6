"""The tags by which we find our runs again."""

KIND = "cdlearn.kind"
OWNER = "cdlearn.owner"
ATTEMPT = "cdlearn.attempt"
DIGEST = "cdlearn.digest"
SUPERSEDED = "cdlearn.superseded"
