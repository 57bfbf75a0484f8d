"""Pictures, files and pages that show a map."""
