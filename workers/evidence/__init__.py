"""What makes a map into evidence: checks, signed records and reports."""
