"""What exported acceptance tests stand on. They get a copy of these files; the factory never runs them."""
