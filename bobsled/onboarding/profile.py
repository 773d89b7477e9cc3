"""Profiles: what each ships, and how its stack is checked before there is a test to go by."""

from importlib.resources import files

from bobsled.onboarding.stacks.recipe import Recipe, Words


def shipped(profile: str, name: str) -> str | None:
    file = files("bobsled.onboarding") / "profiles" / profile / name
    return file.read_text(encoding="utf-8") if file.is_file() else None


def starter(profile: str) -> Recipe | None:
    """For a repository with no manifest yet. Python needs none, so its detector answers for it."""
    usual: dict[str, tuple[str, list[Words], Words]] = {
        "node": ("npm", [], ("node", "--test")),
        "go": ("go", [("go", "mod", "download")], ("go", "test", "./...")),
        "rust": ("cargo", [("cargo", "fetch")], ("cargo", "test", "--offline")),
    }
    if profile not in usual:
        return None
    tool, setup, test = usual[profile]
    return Recipe(profile, tool, f"the {profile} profile", setup, {"test": test})
