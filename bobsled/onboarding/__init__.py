"""What Bobsled writes into a repository to help people and agents. Needs no control plane."""

PROFILES = ("custom", "python", "node", "go", "rust")
