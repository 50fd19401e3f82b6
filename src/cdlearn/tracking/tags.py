"""The tags by which we find our runs again."""

NOTE = "mlflow.note.content"  # the description, which people may rewrite
KIND = "cdlearn.kind"
OWNER = "cdlearn.owner"
ATTEMPT = "cdlearn.attempt"
DIGEST = "cdlearn.digest"
MADE_FROM = "cdlearn.made_from"  # a digest of the files and code behind a method's run, set once its seeds are logged
SUPERSEDED = "cdlearn.superseded"
NO_SUCCESSOR = "cdlearn.no_successor"  # it went to the bin before any run could take over what people had added
ROLE = "cdlearn.role"  # ranked, reference or sweep
COLOUR = "cdlearn.colour"  # the colour that we gave the run. If MLflow's differs, a person chose that
