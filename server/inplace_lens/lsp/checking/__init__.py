"""When and what to analyse."""
