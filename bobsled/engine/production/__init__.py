"""What follows a deploy: metrics, the bands that watch them, and incidents."""
