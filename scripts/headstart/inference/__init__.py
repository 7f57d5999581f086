"""These use an exported model: to label images, to score it, and to choose images to label."""
