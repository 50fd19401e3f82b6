"""The tags by which we find our runs again."""

KIND = "cdlearn.kind"
OWNER = "cdlearn.owner"
ATTEMPT = "cdlearn.attempt"
DIGEST = "cdlearn.digest"
SUPERSEDED = "cdlearn.superseded"
ROLE = "cdlearn.role"  # ranked, reference or sweep
COLOUR = "cdlearn.colour"  # the colour that we gave the run. If MLflow's differs, a person chose that
