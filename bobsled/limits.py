"""How large the things that people and agents hand to Bobsled may be. docs/limits.md says what happens past each."""

MB = 1_000_000

LARGEST_ARTIFACT = 1 * MB
MOST_TASKS = 200

LARGEST_SETTINGS_FILE = 4 * MB
MOST_YAML_VALUES = 50_000
DEEPEST_YAML = 30

LARGEST_DIFF = 50 * MB
LARGEST_CHANGED_FILES = 500 * MB

LONGEST_OUTPUT_LINE = 16 * MB
DEEPEST_JSON = 100

LARGEST_TABLE = 128 * MB
LONGEST_TABLE_LINE = 1 * MB
MOST_RESULTS = 500_000
MOST_UNTIDY_POINTS = 2_000_000
LARGEST_PLAIN_SERIES = 1000 * MB


def in_mb(size: int) -> str:
    return f"{size / MB:,g} MB"
