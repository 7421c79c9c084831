"""What the npm scripts run. A fresh clone starts these with a bare Python, so they use only the standard library."""
