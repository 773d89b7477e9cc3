"""What a client can ask for. Each public function here is one request."""
