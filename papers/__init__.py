"""What belongs to the two texts: their printed statements, the audit of them, and the study of Section 8."""
