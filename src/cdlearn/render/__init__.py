"""Tables and figures, and how they are written as CSV, Markdown, LaTeX, PDF and HTML."""
