"""A simulated GitHub for the real gh and git. Start with `FakeGitHub` in fake.py."""
