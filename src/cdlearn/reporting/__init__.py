"""Tables, figures, the HTML report and MLflow."""
